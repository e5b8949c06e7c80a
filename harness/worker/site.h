// Where a worker's kernels run: in its own process, or for an answer that is not trusted, in
// another.
#pragma once

#include "harness/judge/kernel.h"
#include "harness/judge/progress.h"
#include "harness/judge/tasks.h"

namespace fusecheck {

class Site {
 public:
  virtual ~Site() = default;

  // Starts the device. If this worker `follows_another`, an adapter may have ended that one.
  virtual void start(bool follows_another) = 0;
  // As in Executor.
  virtual void watch_launches() = 0;
  // `mutant` is as in Executor::plant.
  virtual void begin_case(const std::string& target, Tracing tracing,
                          std::optional<uint64_t> mutant) = 0;
  virtual Kernel& kernel(const std::string& target) = 0;
  // Python source for `kernel` and `reference`; empty for a C++ target.
  virtual std::string definitions(const std::string& target) = 0;
  // Gives each adapter in use its trial, once. Returns whether one has failed.
  virtual bool prove_adapters() = 0;
  // The trace and the counts since the last call.
  virtual void add_measurements(Outcome& outcome) = 0;
  // Whether it is fit for another case.
  virtual bool can_go_on() = 0;
};

}  // namespace fusecheck
