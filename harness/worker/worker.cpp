#include "harness/worker/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/common/stopwatch.h"

namespace fusecheck {
namespace {

// For loading LibTorch from a cold disk, or creating a CUDA context on a busy machine.
constexpr double kStartSeconds = 300;
constexpr double kCompileSeconds = 3600;
constexpr double kSecondsBetweenLooks = 0.025;
constexpr double kMaxResidentBytes = 1.8e9;
// A worker that has this much before a case, as with a model loaded, may take as much again.
constexpr double kLeastRoomBytes = 0.5e9;

bool readable(int socket, double seconds) {
  pollfd request{socket, POLLIN, 0};
  return poll(&request, 1, static_cast<int>(seconds * 1000)) > 0;
}

std::string describe_death(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt::format("exit status {}", WEXITSTATUS(wait_status));
  return fmt::format("signal {} ({})", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

std::string last_line(std::string_view log) {
  log = log.substr(0, log.find_last_not_of(" \r\n") + 1);
  return std::string(log.substr(log.rfind('\n') + 1, 300));
}

double resident_bytes(int pid) {
  double pages = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

std::string describe_work(const Progress& progress, Phase phase) {
  if (progress.compiling > 0) return "a compile";
  if (phase == Phase::starting) return "the start of a worker";
  return phase == Phase::reference ? "the reference" : "the kernel";
}

std::unique_ptr<Process> start(const WorkerSetup& setup) {
  if (setup.caller) return std::make_unique<Process>((*setup.caller)[0], (*setup.caller)[1]);
  auto process = std::make_unique<Process>(setup.command);
  if (setup.spare) process->lower_priority();
  return process;
}

}  // namespace

Worker::Worker(WorkerSetup setup) : setup_(std::move(setup)), process_(start(setup_)) {}

const std::vector<TargetInfo>& Worker::targets() {
  if (targets_) return *targets_;
  std::optional<Reply> hello;
  bool ready = false;
  do {
    ready = readable(process_->socket(), kStartSeconds);
  } while (!ready && process_->progress().compiling > 0);
  if (ready) hello = receive_reply(process_->socket());
  if (!hello || hello->form != Reply::Form::hello) {
    std::string cause = hello ? hello->error : process_->take_log();
    if (cause.empty()) {
      cause = (hello ? "the worker stopped with " + describe_death(hello->wait_status)
                     : "the worker stopped") +
              "\n" + process_->take_log();
    }
    throw InputError("cannot load " + setup_.plugin + ": " +
                     cause.substr(0, cause.find_last_not_of('\n') + 1));
  }
  return targets_.emplace(std::move(hello->targets));
}

bool Worker::has_loaded() { return targets_ || readable(process_->socket(), kSecondsBetweenLooks); }

std::optional<Reply> Worker::await(uint64_t id, double patience, const CaseLimits& limits,
                                   Ending& ending) {
  const Progress& progress = process_->progress();
  const Stopwatch clock;
  Stopwatch silence;
  uint64_t heartbeat = progress.heartbeat;
  const double most_bytes =
      limits.memory ? std::max(kMaxResidentBytes, resident_bytes(progress.pid) + kLeastRoomBytes)
                    : kForever;
  for (bool killed = false;;) {
    if (readable(process_->socket(), kSecondsBetweenLooks)) {
      std::optional<Reply> reply = receive_reply(process_->socket());
      if (!reply || reply->form == Reply::Form::error ||
          (reply->id == id && (!killed || reply->form == Reply::Form::died)))
        return reply;
      continue;
    }
    if (heartbeat != progress.heartbeat) {
      heartbeat = progress.heartbeat;
      silence = {};
    }
    if (setup_.caller) continue;  // it cannot be stopped
    if (killed && silence.seconds() < kStartSeconds) continue;
    const Phase phase = progress.request == id ? progress.phase.load() : Phase::starting;
    const bool in_kernel =
        (phase == Phase::forward || phase == Phase::backward) && progress.compiling == 0;
    double limit = phase == Phase::reference
                       ? std::clamp(limits.reference_seconds, setup_.timeout, 6 * setup_.timeout)
                       : patience;
    if (phase == Phase::starting) limit = kStartSeconds;
    if (progress.compiling > 0) limit = kCompileSeconds;
    const int pid = progress.pid;
    if (killed || silence.seconds() >= limit) {
      ending.hung = true;
    } else if (limits.deadline.passed()) {
      ending.stopped = describe_work(progress, phase) + " had not finished when the time was up";
      if (phase == Phase::starting) return std::nullopt;  // its answer is passed over later
    } else if (phase != Phase::starting && clock.seconds() > limits.seconds &&
               (!in_kernel || silence.seconds() < 1)) {
      ending.stopped = describe_work(progress, phase) + " takes too long on a large case";
    } else if (phase != Phase::starting && limits.memory && resident_bytes(pid) > most_bytes) {
      ending.stopped = "a large case takes too much memory";
    } else {
      continue;
    }
    if (killed || pid == 0) return std::nullopt;
    killed = true;
    silence = {};
    kill(pid, SIGKILL);
  }
}

Outcome Worker::crash_report(const std::optional<Reply>& reply, bool hung, double patience) {
  const Phase phase = process_->progress().phase;
  const std::string cause = reply ? describe_death(reply->wait_status) : "an unknown cause";
  Outcome outcome{.log = process_->take_log()};
  if (phase == Phase::starting) {
    throw InputError(
        fmt::format("the worker stopped while it started, with {}\n{}", cause, outcome.log));
  }
  if (!reply) {
    outcome.status = Status::discarded;
    outcome.reason = "the worker's parent process was lost";
  } else if (phase == Phase::reference || phase == Phase::unjudged) {
    outcome.status = hung ? Status::stopped : Status::discarded;
    outcome.reason =
        std::string(phase == Phase::reference ? "the reference" : "a call that is not judged") +
        (hung ? " does not finish" : " crashes with " + cause);
  } else {
    Symptom symptom{
        .kind = hung ? Kind::hang : Kind::crash, .subjects = {name_of(phase)}, .costly = true};
    symptom.summary = name_of(phase) + (hung ? " does not finish" : " crashes the process");
    symptom.details = {{"error", hung ? fmt::format("no progress for {:g} s", patience) : cause}};
    if (!outcome.log.empty()) symptom.details.push_back({"printed", last_line(outcome.log)});
    outcome.symptoms = {symptom};
  }
  return outcome;
}

Outcome Worker::run(Request request, const CaseLimits& limits, int chances) {
  if (limits.deadline.passed()) return {.status = Status::stopped};
  targets();
  request.id = ++last_id_;
  const double patience = request.impatient ? std::max(setup_.timeout / 20, 0.1) : setup_.timeout;
  Ending ending;
  std::optional<Reply> reply;
  if (send(process_->socket(), request)) reply = await(request.id, patience, limits, ending);
  if (reply && reply->form == Reply::Form::error) throw InputError(reply->error);
  if (reply && reply->form == Reply::Form::outcome) {
    reply->outcome.log = process_->take_log();
    return std::move(reply->outcome);
  }
  if (!ending.stopped.empty() && !ending.hung)
    return {.status = Status::stopped, .reason = ending.stopped, .log = process_->take_log()};
  if (setup_.caller) {
    throw InputError(
        "the kernel left CUDA unusable in the calling process; run it from a file, where crashes "
        "are isolated");
  }
  // A person or the system may kill a worker at any time. Only a case that does so again is to
  // blame.
  const bool killed =
      !ending.hung &&
      (!reply || contains(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, reply->wait_status));
  Outcome outcome = killed && chances > 1 ? Outcome{} : crash_report(reply, ending.hung, patience);
  if (!reply) {
    process_ = start(setup_);
    targets_.reset();
  }
  if (killed && chances > 1) return run(std::move(request), limits, chances - 1);
  if (reply && !request.survey && !request.sample && !outcome.symptoms.empty()) {
    request.survey = true;  // the dead worker never said what the gradients look like
    outcome.gradients = run(request, limits).gradients;
  }
  return outcome;
}

std::string Worker::take_last_words() {
  process_->hang_up();
  return process_->take_log();
}

void Worker::restart() {
  const int pid = process_->progress().pid;
  if (pid == 0) return;
  kill(pid, SIGKILL);
  while (readable(process_->socket(), kStartSeconds)) {
    const std::optional<Reply> reply = receive_reply(process_->socket());
    if (!reply || (reply->form == Reply::Form::died && reply->id == last_id_)) return;
  }
}

}  // namespace fusecheck
