// Top-k routing: each token's k best experts, and the sigmoid of their scores.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct RoutingLaunch {
  Element element;
  View scores;
  View gates;    // float32 [tokens, k]
  View experts;  // int64 [tokens, k]
};

struct RoutingSteps;

}  // namespace kernels
