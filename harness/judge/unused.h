// Puts NaN where the reference does not look, as a freed page or a row of padding may hold.
#pragma once

#include "harness/judge/trial.h"

namespace fusecheck {

// Changes only floating arguments that the kernel reads, and no result of the reference.
void fill_unused(const Trial& trial, Inputs& inputs);

}  // namespace fusecheck
