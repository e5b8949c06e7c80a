// Compares a few elements of a kernel's gradients with the slopes of its own forward.
#pragma once

#include <functional>

#include "harness/judge/inputs.h"

namespace fusecheck {

// What one element of a gradient lacks to be the slope.
struct SlopeError {
  size_t array = 0;
  size_t element = 0;
  double amount = 0;
};

using RunForward = std::function<std::optional<Results>(const Inputs&)>;

// Only where the forward is in float32 or float64, and is smooth at every step that is tried.
std::vector<SlopeError> find_slope_errors(const Inputs& inputs, const Results& results,
                                          const RunForward& forward);

}  // namespace fusecheck
