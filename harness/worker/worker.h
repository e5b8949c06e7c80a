// The driver's handle on a worker. A crash or a hang comes back as an outcome like any other.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "harness/common/deadline.h"
#include "harness/common/error.h"
#include "harness/common/gpu.h"
#include "harness/worker/process.h"

namespace fusecheck {

struct WorkerSetup {
  std::vector<std::string> command;
  std::string plugin;  // what it loads, for messages
  // In place of a command: the socket and the page of a worker that has started this driver.
  std::optional<std::array<int, 2>> caller;
  std::shared_ptr<Starter> starter;  // or this
  double timeout = 10;               // seconds without progress that count as a hang
  Gpu gpu = kDefaultGpu;             // for the emulator
  bool spare = false;                // it gets only the time that other processes leave
};

// When the driver stops a case that is still under way.
struct CaseLimits {
  Deadline deadline;
  // For a case that keeps making progress. A kernel that makes none is left to become a hang.
  double seconds = kForever;
  double reference_seconds = kForever;  // for one run of the reference
  bool memory = false;                  // stop it before the worker has 2 GB
};

// A file of targets does not load.
struct LoadError : InputError {
  explicit LoadError(const std::string& message, bool of_one = false)
      : InputError(message), of_a_target(of_one) {}

  bool of_a_target;  // and not of what comes before all of them, as an answer's task does
};

class Worker {
 public:
  // Returns at once; the library loads in the background.
  explicit Worker(WorkerSetup setup);

  // Throws a LoadError if the library does not load. A target that fails alone has its `error`.
  const std::vector<TargetInfo>& targets();
  // Whether `targets` would return at once. It waits for a moment at most.
  bool has_loaded();

  // For a task whose answer is an Outcome.
  Outcome run(const std::string& target, Task task, const CaseLimits& limits = {});
  Survey survey(const std::string& target, SurveyTask task, const CaseLimits& limits = {});
  Sample sample(const std::string& target, SampleTask task);
  // The next case gets a process in which no target has run yet.
  void restart();
  // Lets the worker end by itself, and returns what it prints until then. It takes no more cases.
  std::string take_last_words();

 private:
  // What ended a case that gave no outcome of its own.
  struct Ending {
    bool hung = false;
    Reason stopped;  // why the driver did so, if it did
  };

  void start();
  bool can_restart() const { return !setup_.starter || setup_.starter->can_restart(); }
  // Whether a first message has come. If not, loading has hung or was interrupted.
  bool await_hello();
  // An Outcome stands for any answer that did not come.
  Response ask(Request& request, const CaseLimits& limits, int chances = 3);
  std::optional<Reply> await(uint64_t id, double patience, const CaseLimits& limits,
                             Ending& ending);
  Outcome crash_report(const Died* died, bool hung, double patience);

  WorkerSetup setup_;
  std::unique_ptr<Process> process_;
  std::optional<std::vector<TargetInfo>> targets_;
  std::map<size_t, std::string> lost_targets_;  // by number, with what declaring them did
  std::optional<std::string> load_error_;
  double longest_silence_ = 0;  // of a kernel that then went on
  uint64_t last_id_ = 0;
};

}  // namespace fusecheck
