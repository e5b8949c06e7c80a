// Runs a target's reference and its `prepare` on the CPU, for the judge.
#pragma once

#include "fusecheck/target.h"
#include "harness/judge/reference.h"

namespace fusecheck {

std::unique_ptr<Reference> make_reference(const Target& target, const Space& space);

}  // namespace fusecheck
