// The reference of a target that has none: its kernel, on dense copies of the same values.
#pragma once

#include "harness/judge/trial.h"

namespace fusecheck {

// `preparing` is asked for the target's `prepare` alone.
std::unique_ptr<Reference> make_own_reference(const Space& space, Kernel& kernel,
                                              std::unique_ptr<Reference> preparing,
                                              Progress& progress);

}  // namespace fusecheck
