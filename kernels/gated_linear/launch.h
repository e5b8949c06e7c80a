// The gated half of an MLP, for a few tokens: y = silu(x gate^T) * (x up^T).
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct GatedLinearLaunch {
  Element element;
  View x;
  View gate;
  View up;
  float* gates;  // dense workspace, shaped like y
  View y;
};

}  // namespace kernels
