// Runs a target's kernel on the current device, for the judge.
#pragma once

#include "fusecheck/target.h"
#include "harness/judge/kernel.h"
#include "harness/judge/progress.h"

namespace fusecheck {

std::unique_ptr<Kernel> make_kernel(const Target& target, const Space& space, Progress& progress);

}  // namespace fusecheck
