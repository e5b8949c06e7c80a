// Normalises each head of Q and K, and rotates its first 2R features in neighbouring pairs.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

// Tensors are [tokens, heads, features].
struct QkNormRopeLaunch {
  Element element;
  View q;
  View k;
  View gain;
  View cos;  // float32 [positions, R]
  View sin;
  int64_t offset;
  View q_out;
  View k_out;
};

struct QkNormRopeSteps;

}  // namespace kernels
