// The driver's handle on a worker. A crash or a hang comes back as an outcome like any other.
#pragma once

#include <memory>
#include <optional>

#include "harness/worker/process.h"

namespace fusecheck {

struct WorkerSetup {
  std::vector<std::string> command;
  std::string plugin;  // what it loads, for messages
  // In place of a command: the socket and the page of a worker that has started this driver.
  std::optional<std::array<int, 2>> caller;
  double timeout = 10;  // seconds without progress that count as a hang
};

class Worker {
 public:
  // Returns at once; the library loads in the background.
  explicit Worker(WorkerSetup setup);

  // Throws an InputError if the library does not load.
  const std::vector<TargetInfo>& targets();
  Outcome run(Request request, int chances = 3);
  // The next case gets a process in which no target has run yet.
  void restart();
  // Lets the worker end by itself, and returns what it prints until then. It takes no more cases.
  std::string take_last_words();

 private:
  std::optional<Reply> await(uint64_t id, double patience, bool& timed_out);
  Outcome obituary(const std::optional<Reply>& reply, bool timed_out, double patience);

  WorkerSetup setup_;
  std::unique_ptr<Process> process_;
  std::optional<std::vector<TargetInfo>> targets_;
  uint64_t last_id_ = 0;
};

}  // namespace fusecheck
