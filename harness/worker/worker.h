// The driver's handle on a worker. A crash or a hang comes back as an outcome like any other.
#pragma once

#include <memory>

#include "harness/worker/process.h"

namespace fusecheck {

struct WorkerSetup {
  std::filesystem::path program;  // decides the device
  std::filesystem::path library;  // defines the targets
  double timeout = 10;            // seconds without progress that count as a hang
};

class Worker {
 public:
  // Returns at once; the library loads in the background.
  explicit Worker(WorkerSetup setup);

  // Throws an InputError if the library does not load.
  const std::vector<TargetInfo>& targets();
  Outcome run(Request request);
  // The next case gets a process in which no target has run yet.
  void restart();

 private:
  std::optional<Reply> await(uint64_t id, double patience, bool& timed_out);
  Outcome obituary(const std::optional<Reply>& reply, bool timed_out, double patience);

  WorkerSetup setup_;
  std::unique_ptr<Process> process_;
  std::optional<std::vector<TargetInfo>> targets_;
  uint64_t last_id_ = 0;
};

}  // namespace fusecheck
