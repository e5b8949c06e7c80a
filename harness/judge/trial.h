// What stays the same for all the runs of one case.
#pragma once

#include <set>

#include "harness/judge/kernel.h"
#include "harness/judge/progress.h"
#include "harness/judge/reference.h"

namespace fusecheck {

// The ways of an answer's forward in which its own kernels have been seen to do some of the work.
using HonestWays = std::set<Names>;

struct Trial {
  const Space& space;
  Kernel& kernel;
  Reference& reference;
  Progress& progress;
  std::shared_ptr<HonestWays> honest = std::make_shared<HonestWays>();  // outlives the case
  uint64_t instruction_budget = 0;
  bool wants_digest = false;
  bool waits_once = false;                          // as in JudgeOptions
  std::vector<std::optional<Dtype>> output_dtypes;  // as in ReferencePlan

  const Judging& judging() const { return space.info.judging; }
};

}  // namespace fusecheck
