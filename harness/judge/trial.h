// What stays the same for all the runs of one case.
#pragma once

#include "harness/judge/kernel.h"
#include "harness/judge/progress.h"
#include "harness/judge/reference.h"

namespace fusecheck {

struct Trial {
  const Space& space;
  Kernel& kernel;
  Reference& reference;
  Progress& progress;
  uint64_t instruction_budget = 0;
  bool wants_digest = false;
  bool waits_once = false;                          // as in JudgeOptions
  std::vector<std::optional<Dtype>> output_dtypes;  // as in ReferencePlan

  const Judging& judging() const { return space.info.judging; }
};

}  // namespace fusecheck
