// Judges one case in a worker: runs the reference and the kernel, and applies every check.
#pragma once

#include "fusecheck/target.h"
#include "harness/judge/request.h"

namespace fusecheck {

// Throws an InputError if the target's functions do not fit its signature.
Outcome judge(const Target& target, const Space& space, const Request& request, Progress& progress);

}  // namespace fusecheck
