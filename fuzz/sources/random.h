// RapidCheck as the generator's source of choices.
#pragma once

#include "harness/axes/axes.h"

namespace fusecheck {

// The `number`-th case of a run. It depends on nothing else, so any job can take any case.
Case property_case(const Axes& axes, uint64_t seed, uint64_t number);

}  // namespace fusecheck
