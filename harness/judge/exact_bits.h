// The checks that a target asks for with `deterministic` and `batch_invariant`. Both follow a call
// that has passed, and compare the kernel with itself, bit for bit.
#pragma once

#include "harness/judge/truth.h"

namespace fusecheck {

// Repeats the call on other schedules. `results` are those of the first.
std::optional<Symptom> try_same_bits(const Trial& trial, const Truth& truth,
                                     const Results& results);

// Calls forward with the batch's last row alone.
std::optional<Symptom> try_row_alone(const Trial& trial, const Truth& truth,
                                     const Results& results);

}  // namespace fusecheck
