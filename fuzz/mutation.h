// Plants faults in a target's PTX, one at a time, and sees which of them a check would catch.
#pragma once

#include <span>

#include "fuzz/check.h"
#include "harness/findings/mutation_record.h"

namespace fusecheck {

// Takes the seed and the number of cases from `options`. The workers are on the emulator.
MutationRecord mutate_target(Space space, std::span<Worker> workers, const CheckOptions& options,
                             size_t mutants);

}  // namespace fusecheck
