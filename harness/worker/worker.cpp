#include "harness/worker/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "harness/checks/checks.h"
#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/common/stopwatch.h"
#include "harness/worker/groups.h"
#include "harness/worker/vitals.h"

namespace fusecheck {
namespace {

// For loading LibTorch from a cold disk, or creating a CUDA context on a busy machine.
constexpr double kStartSeconds = 300;
// In timeouts, for a file that makes no progress as it loads: if it sleeps, and if it computes.
constexpr double kAsleepWhileLoading = 3;
constexpr double kBusyWhileLoading = 12;
constexpr double kShortestLoadTimeout = 2;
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

// The argument of a reason that says what was stopped.
std::string work_of(const Progress& progress, Activity activity) {
  if (progress.compiling > 0) return "a compile";
  if (activity == Activity::starting) return "the start of a worker";
  return activity == Activity::reference ? "the reference" : "the kernel";
}

template <class T>
T* answer_as(std::optional<Reply>& reply) {
  return reply ? std::get_if<T>(&reply->answer) : nullptr;
}

}  // namespace

Worker::Worker(WorkerSetup setup) : setup_(std::move(setup)) { start(); }

void Worker::start() {
  targets_.reset();
  if (setup_.caller) {
    process_ = std::make_unique<Process>((*setup_.caller)[0], (*setup_.caller)[1]);
    return;
  }
  if (setup_.starter) {
    if (process_) shutdown(process_->socket(), SHUT_RDWR);  // its process may be the next one too
    try {
      process_ = std::make_unique<Process>(*setup_.starter);
    } catch (const InputError& error) {
      throw LoadError(load_error_.emplace(error.what()));
    }
    if (setup_.spare) process_->lower_priority();
    return;
  }
  std::string lost = " ";
  for (const auto& [number, cause] : lost_targets_) lost += std::to_string(number) + " ";
  process_ = std::make_unique<Process>(
      setup_.command,
      Environment{{kGpuVariable, name_of(setup_.gpu)}, {kLostTargetsVariable, lost}});
  if (setup_.spare) process_->lower_priority();
}

bool Worker::await_hello() {
  const Progress& progress = process_->progress();
  const double timeout = std::max(setup_.timeout, kShortestLoadTimeout);
  Silence silence;
  Stopwatch asleep;
  bool had_child = false;
  while (!readable(process_->socket(), kSecondsBetweenLooks)) {
    const int pid = progress.working_pid();
    const bool has_child = pid != 0 && has_children(pid);
    if (std::exchange(had_child, has_child) && !has_child) silence = {};
    if (silence.listen(pid, progress.heartbeat) || is_working(pid)) asleep = {};
    // Before it has a pid, it is loading PyTorch. A child may be some builder's compiler.
    double limit = std::max(kStartSeconds, kBusyWhileLoading * timeout);
    if (progress.compiling > 0) {
      limit = kCompileSeconds;
    } else if (pid != 0 && !has_child) {
      limit = asleep.seconds() > kAsleepWhileLoading * timeout ? 0 : kBusyWhileLoading * timeout;
    }
    if (silence.seconds() > limit || was_interrupted()) return false;
  }
  return true;
}

const std::vector<TargetInfo>& Worker::targets() {
  if (targets_) return *targets_;
  if (load_error_) throw LoadError(*load_error_);
  const bool answers = await_hello();
  std::optional<Reply> hello = answers ? receive_reply(process_->socket()) : std::nullopt;
  if (auto* greeting = answer_as<Hello>(hello)) {
    for (const auto& [number, cause] : lost_targets_) {
      if (number <= greeting->targets.size()) greeting->targets[number - 1].error = cause;
    }
    return targets_.emplace(std::move(greeting->targets));
  }
  std::string cause = process_->take_log();
  const auto* unusable = answer_as<Unusable>(hello);
  if (unusable != nullptr) {
    cause = unusable->error;
  } else if (const auto* died = answer_as<Died>(hello)) {
    cause = "the worker stopped with " + describe_death(died->wait_status) + "\n" + cause;
  } else if (!answers) {
    cause = "it makes no progress as it loads; --timeout gives it longer\n" + cause;
  } else if (cause.empty()) {
    cause = "the worker stopped";
  }
  cause.erase(cause.find_last_not_of('\n') + 1);
  const int number = process_->progress().declaring;
  if (number > 0 && unusable == nullptr && !setup_.command.empty() && !was_interrupted() &&
      lost_targets_.emplace(number, cause).second) {
    start();
    return targets();
  }
  if (const int pid = process_->progress().pid; pid != 0) kill(pid, SIGKILL);
  throw LoadError(load_error_.emplace("cannot load " + setup_.plugin + ": " + cause), number > 0);
}

bool Worker::has_loaded() {
  return targets_ || load_error_ || readable(process_->socket(), kSecondsBetweenLooks);
}

std::optional<Reply> Worker::await(uint64_t id, double patience, const CaseLimits& limits,
                                   Ending& ending) {
  const Progress& progress = process_->progress();
  const Stopwatch clock;
  Silence silence;
  double in_kernel_for = 0;  // at the last look
  const double most_bytes =
      limits.memory ? std::max(kMaxResidentBytes, resident_bytes(progress.pid) + kLeastRoomBytes)
                    : kForever;
  for (bool killed = false;;) {
    if (readable(process_->socket(), kSecondsBetweenLooks)) {
      std::optional<Reply> reply = receive_reply(process_->socket());
      if (!killed) longest_silence_ = std::max(longest_silence_, in_kernel_for);
      if (!reply || answer_as<Unusable>(reply) != nullptr ||
          (reply->id == id && (!killed || answer_as<Died>(reply) != nullptr)))
        return reply;
      continue;
    }
    if (silence.listen(progress.working_pid(), progress.heartbeat))
      longest_silence_ = std::max(longest_silence_, in_kernel_for);
    if (setup_.caller) continue;  // it cannot be stopped
    if (killed && silence.seconds() < kStartSeconds) continue;
    const Activity activity =
        progress.request == id ? progress.activity.load() : Activity::starting;
    const bool in_kernel = (activity == Activity::forward || activity == Activity::backward) &&
                           progress.compiling == 0;
    in_kernel_for = in_kernel ? silence.seconds() : 0;
    double limit = activity == Activity::reference
                       ? std::clamp(limits.reference_seconds, setup_.timeout, 6 * setup_.timeout)
                       : patience;
    if (activity == Activity::starting) limit = kStartSeconds;
    if (progress.compiling > 0) limit = kCompileSeconds;
    const int pid = progress.pid;
    const bool hangs = killed || silence.seconds() >= limit;
    if (!hangs && !can_restart()) continue;
    if (hangs) {
      ending.hung = true;
    } else if (limits.deadline.passed()) {
      if (activity == Activity::starting) {
        ending.stopped = {Why::still_starting};
        return std::nullopt;  // its answer is passed over later
      }
      ending.stopped = {Why::time_up, {work_of(progress, activity)}};
    } else if (activity != Activity::starting && clock.seconds() > limits.seconds &&
               (!in_kernel || silence.seconds() < 1)) {
      ending.stopped = {Why::too_slow, {work_of(progress, activity)}};
    } else if (activity != Activity::starting && limits.memory &&
               resident_bytes(progress.working_pid()) > most_bytes) {
      ending.stopped = {Why::host_memory};
    } else {
      continue;
    }
    if (killed || pid == 0) return std::nullopt;
    killed = true;
    in_kernel_for = 0;
    silence = {};
    kill(pid, SIGKILL);
  }
}

Outcome Worker::crash_report(const Died* died, bool hung, double patience) {
  const Activity activity = process_->progress().activity;
  const std::string cause =
      died != nullptr ? describe_death(died->wait_status) : "an unknown cause";
  Outcome outcome{.status = Status::discarded, .log = process_->take_log()};
  if (activity == Activity::starting) {
    throw InputError(
        fmt::format("the worker stopped while it started, with {}\n{}", cause, outcome.log));
  }
  const Phase phase = activity == Activity::forward ? Phase::forward : Phase::backward;
  const std::optional<DeviceFault> fault = process_->progress().fault.kept();
  if (died == nullptr) {
    outcome.reason = {Why::parent_lost};
  } else if (activity == Activity::reference || activity == Activity::unjudged) {
    const char* work =
        activity == Activity::reference ? "the reference" : "a call that is not judged";
    outcome.status = hung ? Status::stopped : Status::discarded;
    outcome.reason = hung ? Reason{Why::never_ends, {work}} : Reason{Why::crashes, {work, cause}};
  } else if (fault && !fault->kind) {
    outcome.status = Status::unsupported;
    outcome.reason = {Why::unsupported, {fault->message}};
  } else if (fault) {
    outcome.status = Status::judged;
    outcome.symptoms = {fault_symptom(phase, *fault->kind, *fault)};
    outcome.symptoms[0].costly = true;
  } else {
    outcome.status = Status::judged;
    outcome.symptoms = {
        {.kind = hung ? Kind::hang : Kind::crash,
         .phase = phase,
         .evidence = WorkerDeath{hung ? "" : cause, patience, last_line(outcome.log)},
         .costly = true}};
  }
  return outcome;
}

Response Worker::ask(Request& request, const CaseLimits& limits, int chances) {
  if (limits.deadline.passed()) return Outcome{Status::stopped};
  targets();
  request.id = ++last_id_;
  const auto* judging = std::get_if<JudgeTask>(&request.task);
  const bool shrinks = judging != nullptr && judging->options.occasion == Occasion::shrinking;
  // A first call, or a GPU that others use too, can make a sound kernel slow.
  const double short_patience = std::max({setup_.timeout / 20, 0.1, 4 * longest_silence_});
  const double patience =
      shrinks && can_restart() ? std::min(short_patience, setup_.timeout) : setup_.timeout;
  Ending ending;
  std::optional<Reply> reply;
  if (send(process_->socket(), request)) reply = await(request.id, patience, limits, ending);
  if (const auto* unusable = answer_as<Unusable>(reply)) throw InputError(unusable->error);
  const Died* died = answer_as<Died>(reply);
  if (reply && died == nullptr) {
    std::string log = process_->take_log();
    if (auto* outcome = answer_as<Outcome>(reply)) outcome->log = std::move(log);
    return std::move(reply->answer);
  }
  Died unannounced;
  if (!reply && setup_.starter) {
    const std::optional<int> status = setup_.starter->death();
    unannounced.wait_status = status.value_or(0);
    if (status && process_->progress().request == request.id) died = &unannounced;
  }
  if (ending.stopped && !ending.hung)
    return Outcome{
        .status = Status::stopped, .reason = ending.stopped, .log = process_->take_log()};
  if (setup_.caller) {
    throw InputError(
        "the kernel left CUDA unusable in the calling process; run it from a file, where crashes "
        "are isolated");
  }
  // A person or the system may kill a worker at any time. Only a case that does so again is to
  // blame. If an adapter's trial has ended the worker as it started, the next one knows that.
  const bool tries_again =
      chances > 1 && !ending.hung &&
      (died == nullptr || process_->progress().activity == Activity::starting ||
       contains(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, died->wait_status));
  Outcome outcome = tries_again ? Outcome{} : crash_report(died, ending.hung, patience);
  try {
    if (!reply) start();
  } catch (const InputError&) {
    if (tries_again) throw;
    return outcome;  // the next case meets the error
  }
  if (tries_again) return ask(request, limits, chances - 1);
  // The dead worker never said what the gradients look like.
  if (judging != nullptr && !outcome.symptoms.empty())
    outcome.gradients = survey(request.target, {judging->subject}, limits).gradients;
  return outcome;
}

Outcome Worker::run(const std::string& target, Task task, const CaseLimits& limits) {
  const Stopwatch clock;
  Request request{.target = target, .task = std::move(task)};
  Outcome outcome = std::get<Outcome>(ask(request, limits));
  outcome.seconds = clock.seconds();
  return outcome;
}

Survey Worker::survey(const std::string& target, SurveyTask task, const CaseLimits& limits) {
  const Stopwatch clock;
  Request request{.target = target, .task = std::move(task)};
  Response answer = ask(request, limits);
  if (auto* found = std::get_if<Survey>(&answer)) return std::move(*found);
  const Outcome& failure = std::get<Outcome>(answer);
  return {.status = failure.status == Status::stopped ? Status::stopped : Status::discarded,
          .reason = failure.reason,
          .seconds = clock.seconds()};
}

Sample Worker::sample(const std::string& target, SampleTask task) {
  Request request{.target = target, .task = std::move(task)};
  Response answer = ask(request, {});
  if (auto* taken = std::get_if<Sample>(&answer)) return std::move(*taken);
  const Reason& reason = std::get<Outcome>(answer).reason;
  return {.failure = reason ? reason : Reason{Why::no_outputs}};
}

std::string Worker::take_last_words() {
  process_->hang_up();
  return process_->take_log();
}

void Worker::restart() {
  const int pid = process_->progress().pid;
  if (pid == 0 || !can_restart()) return;
  kill(pid, SIGKILL);
  while (readable(process_->socket(), kStartSeconds)) {
    std::optional<Reply> reply = receive_reply(process_->socket());
    if (!reply || (answer_as<Died>(reply) != nullptr && reply->id == last_id_)) return;
  }
}

}  // namespace fusecheck
