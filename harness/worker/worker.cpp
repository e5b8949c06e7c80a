#include "harness/worker/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/common/stopwatch.h"

namespace fusecheck {
namespace {

// For loading LibTorch from a cold disk, or creating a CUDA context on a busy machine.
constexpr double kStartSeconds = 300;
constexpr double kCompileSeconds = 3600;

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

std::unique_ptr<Process> start(const WorkerSetup& setup) {
  if (setup.caller) return std::make_unique<Process>((*setup.caller)[0], (*setup.caller)[1]);
  return std::make_unique<Process>(setup.command);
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

std::optional<Reply> Worker::await(uint64_t id, double patience, bool& timed_out) {
  const Progress& progress = process_->progress();
  Stopwatch silence;
  uint64_t heartbeat = progress.heartbeat;
  while (true) {
    if (readable(process_->socket(), std::min(patience / 4, 0.25))) {
      std::optional<Reply> reply = receive_reply(process_->socket());
      if (!reply || reply->form == Reply::Form::error ||
          (reply->id == id && (!timed_out || reply->form == Reply::Form::died)))
        return reply;
      continue;
    }
    if (heartbeat != progress.heartbeat) {
      heartbeat = progress.heartbeat;
      silence = {};
    }
    const Phase phase = progress.request == id ? progress.phase.load() : Phase::starting;
    double limit = phase == Phase::reference ? std::max(patience, 6 * setup_.timeout) : patience;
    if (phase == Phase::starting || timed_out) limit = kStartSeconds;
    if (progress.compiling > 0) limit = kCompileSeconds;
    if (setup_.caller) continue;  // it cannot be stopped
    if (silence.seconds() < limit) continue;
    const int pid = progress.pid;
    if (timed_out || pid == 0) return std::nullopt;
    timed_out = true;
    kill(pid, SIGKILL);
  }
}

Outcome Worker::obituary(const std::optional<Reply>& reply, bool timed_out, double patience) {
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
    outcome.status = Status::discarded;
    outcome.reason =
        std::string(phase == Phase::reference ? "the reference" : "a call that is not judged") +
        (timed_out ? " does not finish" : " crashes with " + cause);
  } else {
    Symptom symptom{
        .kind = timed_out ? Kind::hang : Kind::crash, .subjects = {name_of(phase)}, .costly = true};
    symptom.summary = name_of(phase) + (timed_out ? " does not finish" : " crashes the process");
    symptom.details = {
        {"error", timed_out ? fmt::format("no progress for {:g} s", patience) : cause}};
    if (!outcome.log.empty()) symptom.details.push_back({"printed", last_line(outcome.log)});
    outcome.symptoms = {symptom};
  }
  return outcome;
}

Outcome Worker::run(Request request, int chances) {
  targets();
  request.id = ++last_id_;
  const double patience = request.impatient ? std::max(setup_.timeout / 20, 0.1) : setup_.timeout;
  bool timed_out = false;
  std::optional<Reply> reply;
  if (send(process_->socket(), request)) reply = await(request.id, patience, timed_out);
  if (reply && reply->form == Reply::Form::error) throw InputError(reply->error);
  if (reply && reply->form == Reply::Form::outcome) {
    reply->outcome.log = process_->take_log();
    return std::move(reply->outcome);
  }
  if (setup_.caller) {
    throw InputError(
        "the kernel left CUDA unusable in the calling process; run it from a file, where crashes "
        "are isolated");
  }
  // A person or the system may kill a worker at any time. Only a case that does so again is to
  // blame.
  const bool killed =
      !timed_out &&
      (!reply || contains(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, reply->wait_status));
  Outcome outcome = killed && chances > 1 ? Outcome{} : obituary(reply, timed_out, patience);
  if (!reply) {
    process_ = start(setup_);
    targets_.reset();
  }
  if (killed && chances > 1) return run(std::move(request), chances - 1);
  if (reply && !request.survey && !request.sample && !outcome.symptoms.empty()) {
    request.survey = true;  // the dead worker never said what the gradients look like
    outcome.gradients = run(request).gradients;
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
