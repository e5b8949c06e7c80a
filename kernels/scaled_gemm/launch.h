// c = (a ⊙ a_scale) (b ⊙ b_scale)ᵀ for fp8 (e4m3) matrices. All are dense, and a and b are aligned
// to 16 bytes.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

constexpr int kScaledDepth = 128;  // which one scale covers

struct ScaledGemmLaunch {
  Element element;
  const uint8_t* a;
  const uint8_t* b;
  const float* a_scale;  // for each row and each step
  const float* b_scale;  // for each 128 rows and each step
  float* c;
  int64_t rows;
  int64_t columns;
  int64_t steps;  // of kScaledDepth
};

struct ScaledGemmSteps;

}  // namespace kernels
