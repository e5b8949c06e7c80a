#include "cli/live_call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <cstring>

#include "cli/device_choice.h"
#include "cli/workers.h"
#include "harness/common/audit_log.h"
#include "harness/worker/groups.h"
#include "reports/terminal.h"

namespace fusecheck {
namespace {

constexpr double kWarpInstructionsPerSecond = 2e7;  // about the emulator's
constexpr int kReachMilliseconds = 10;
constexpr int kPollsForDeath = 500;
constexpr size_t kLastWordsBytes = 1500;

}  // namespace

Environment audit_environment(const std::string& folder, const AuditSetting& setting,
                              const Json& options) {
  Environment environment{
      {kAuditVariable, folder},
      {kGpuVariable, name_of(setting.gpu)},
      {kAuditBudgetVariable, fmt::format("{:.0f}", setting.timeout * kWarpInstructionsPerSecond)}};
  if (!has_python()) return environment;
  environment.insert({{"PYTHONPATH", before_own("PYTHONPATH", python_package() / "audit/site")},
                      {"FUSECHECK_AUDIT_PYTHON", python_worker()[0]},
                      {"FUSECHECK_AUDIT_LIBRARIES", library_folder()},
                      {"FUSECHECK_AUDIT_OPTIONS", write_json(options, false)},
                      {"FUSECHECK_AUDIT_DEVICE", setting.device}});
  return environment;
}

LiveCall::LiveCall(CallAddress given, AuditSetting setting)
    : address(std::move(given)), setting_(std::move(setting)), may_run_command_(true) {}

LiveCall::LiveCall(CallAddress given, AuditSetting setting, Connection connection, pid_t fork)
    : address(std::move(given)),
      setting_(std::move(setting)),
      connection_(std::move(connection)),
      fork_(fork) {}

LiveCall::~LiveCall() {
  if (fork_ != 0) end_group(fork_);
  end_command();
}

// At once, so that none of its handlers writes what only a whole run should.
void LiveCall::end_command() {
  if (command_ == 0) return;
  kill(-command_, SIGKILL);
  end_group(std::exchange(command_, 0));
}

void LiveCall::reach() {
  if (address.command.empty())
    throw InputError("its command was code, which no case stores; run fusecheck audit on it again");
  end_command();
  compile_for_pytorch(setting_.device);
  scratch_ = std::make_unique<Scratch>();
  Connection reached;
  std::atomic<bool> has_reached = false;
  Switchboard board(scratch_->path(), [&](const std::string& packet, const Connection& connection) {
    if (packet != "reached" || has_reached) return;
    reached = connection;
    has_reached = true;
  });
  const Environment environment = audit_environment(
      scratch_->path(), setting_,
      {{"operations", address.named}, {"wanted", Json::array({address.operation, address.call})}});
  std::vector<std::string> words{std::filesystem::absolute(python_worker()[0])};
  words.insert(words.end(), address.command.begin(), address.command.end());
  if (words.size() > 2 && words[2] == "pytest")
    words.insert(words.end(), {"--basetemp", scratch_->path() + "/pytest", "--log-file=/dev/null"});
  const Descriptor log(
      open((scratch_->path() + "/log").c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  command_ = spawn(words, environment,
                   {{-1, STDIN_FILENO}, {log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}},
                   address.folder);
  while (!has_reached && !was_interrupted() && waitpid(command_, nullptr, WNOHANG) == 0)
    poll(nullptr, 0, kReachMilliseconds);
  board.close();
  if (!reached) {
    throw InputError(fmt::format(
        "{} was not reached; if the test has changed, run fusecheck audit again. It printed:\n{}",
        describe(address), end_of_log(log.get(), kLastWordsBytes)));
  }
  connection_ = std::move(reached);
}

std::optional<pid_t> LiveCall::ask_for_worker(int socket, int progress_page, int log) const {
  const std::string order =
      write_json({{"facts", address.facts}, {"values", address.values}}, false);
  if (!connection_) return std::nullopt;
  return fusecheck::ask_for_worker(connection_->get(), order, socket, progress_page, log);
}

pid_t LiveCall::start(int socket, int progress_page, int log) {
  const std::scoped_lock lock(mutex_);
  std::optional<pid_t> group = ask_for_worker(socket, progress_page, log);
  if (!group && may_run_command_) {
    reach();
    group = ask_for_worker(socket, progress_page, log);
  }
  if (!group) {
    throw InputError(
        setting_.device == "cuda"
            ? "the process that made the call has ended, or a fault has left CUDA "
              "unusable in it; under pytest, or on the emulator, a fault costs one case"
            : "the fork that held the call was killed");
  }
  if (*group != 0) watch_group(*group);
  return *group;
}

std::optional<int> LiveCall::death() {
  const std::scoped_lock lock(mutex_);
  for (int polls = 0, status = 0; command_ != 0 && polls < kPollsForDeath; ++polls) {
    const pid_t ended = waitpid(command_, &status, WNOHANG);
    if (ended != 0) return ended > 0 ? std::optional(status) : std::nullopt;
    poll(nullptr, 0, kReachMilliseconds);
  }
  return std::nullopt;
}

}  // namespace fusecheck
