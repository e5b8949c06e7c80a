// Gated linear units: y = gate * sigmoid(f(gate)) * up, with f(x) = x for SwiGLU, and a cubic for
// GeGLU.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct GluLaunch {
  Element element;
  bool gelu;
  View gate;
  View up;
  View y;  // in backward, dy
  // None in forward. Each may be the tensor whose gradient it is.
  View dgate{};
  View dup{};
};

struct GluSteps;

}  // namespace kernels
