// How much a valid implementation of an ATen operation may err, in units of float32 rounding.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace fusecheck {

enum class Behaviour : uint8_t {
  exact,  // selects or compares: noise would only break the equalities it relies on
  move,   // exact too, and each element of its result is one of an argument, or a constant
  cast,
  pointwise,
  addition,    // pointwise, and exact on whole numbers, as when a zero point is added to codes
  cancelling,  // pointwise, but often computed as a difference from 1, as tanh is
  gated,       // such a function times something else, as gelu and these functions' derivatives are
  product,     // of matrices
  softmax,     // often computed as exp(x - logsumexp(x)), which errs in proportion to x
  log_sum,     // the maximum plus the logarithm of a sum that may be barely above 1
  other,       // may reduce
};

Behaviour behaviour_of(const c10::OperatorHandle& op);

// How many terms are summed for one element of the result.
int64_t reduction_length(const c10::OperatorHandle& op, Behaviour behaviour,
                         std::span<const c10::IValue> arguments, int64_t smallest_result);

}  // namespace fusecheck
