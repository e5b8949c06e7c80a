// Puts a kernel into the circumstances that change its arguments: autocast, and tiling. In both,
// its results are still the case's own, so the same reference judges them.
#pragma once

#include "harness/judge/attempts.h"

namespace fusecheck {

// Where the plan expects no outputs, the kernel is left as it is.
Callable kernel_for(const Trial& trial, const Case& subject, const RunPlan& plan);

}  // namespace fusecheck
