// The steps that every task begins with, up to the truth.
#pragma once

#include "harness/judge/kernel_run.h"
#include "harness/judge/truth.h"

namespace fusecheck {

// Generous enough for one thread that does all the work, at hundreds of instructions an element.
inline uint64_t instruction_budget(double work, bool short_hang_limit) {
  return static_cast<uint64_t>(short_hang_limit ? 5e5 + 30 * work : 3e7 + 300 * work);
}

// Runs forward if the reference needs to know the kernel's outputs: their values go into `inputs`,
// and their dtypes into `trial`. Returns the run if it has given none.
std::optional<KernelRun> look_at_outputs(Trial& trial, Inputs& inputs);

}  // namespace fusecheck
