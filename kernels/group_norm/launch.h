// GroupNorm: LayerNorm over each group of channels, with a weight and a bias for each channel.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

// Tensors are [batch, channels, height, width].
struct GroupNormLaunch {
  Element element;
  View x;
  View weight;
  View bias;
  View result;  // y, or dx
  int64_t groups;
  float eps;
  // None in forward.
  View dy{};
  float* products = nullptr;  // dense workspace: dy times the standardised x
  View dweight{};
  View dbias{};
};

}  // namespace kernels
