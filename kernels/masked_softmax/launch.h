// Masked softmax: y = softmax(scale * x) over what is not masked, and dx = scale * y * (dy - y ·
// dy).
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct SoftmaxLaunch {
  Element element;
  View x;
  View mask;
  View result;  // y, or dx, which may be dy itself
  float scale;
  View dy{};  // None in forward
};

struct SoftmaxSteps;

}  // namespace kernels
