// Index tables in a dry run. A kernel's offsets can wrap only if a table holds large values.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace fusecheck {

// For an operation that was skipped as too large: computes the last entries of its integer results,
// which the last block of a launch reads. The others stay zero.
void compute_ends_of_tables(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
                            std::span<const c10::IValue> results);

}  // namespace fusecheck
