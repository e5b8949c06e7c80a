// LayerNorm: y = (x - mean) * rsqrt(variance + eps) * weight + bias.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct LayerNormLaunch {
  Element element;
  View x;
  View weight;
  View bias;    // may be None
  View result;  // y, or dx
  float eps;
  // None in forward.
  View dy{};
  View products{};  // float32 workspace: dy times the standardised x
  View dweight{};
  View dbias{};
};

struct LayerNormSteps;

}  // namespace kernels
