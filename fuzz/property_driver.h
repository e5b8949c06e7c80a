// RapidCheck as the generator's source of choices.
#pragma once

#include "harness/cases/space.h"

namespace fusecheck {

// The `number`-th case of a run. It depends on nothing else, so any job can take any case.
Case property_case(const Space& space, uint64_t seed, uint64_t number);

}  // namespace fusecheck
