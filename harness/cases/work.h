// How much a case asks of a kernel, from its shapes alone.
#pragma once

#include "harness/cases/space.h"

namespace fusecheck {

// Roughly how many lanes of a GPU do a step of work on the case.
double estimate_work(const Space& space, const Case& subject);

}  // namespace fusecheck
