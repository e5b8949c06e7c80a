// Causal convolution. With the state and then x as the inputs: y[t] = Σ weight[w] * inputs[t + w].
#pragma once

#include "kernels/common/views.h"

namespace kernels {

// Tensors are [batch, channels, time].
struct ConvLaunch {
  Element element;
  View x;
  View weight;  // [channels, width]
  View state;   // None for zeros
  View y;       // in backward, these two are gradients
  View next_state;
  // None in forward.
  View dx{};
  View dstate{};
  View partial{};  // float32 workspace [batch, channels * width]
  View dweight{};  // flat
};

struct ConvSteps;

}  // namespace kernels
