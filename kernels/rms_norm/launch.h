// The launchers of RMSNorm: y = h * rsqrt(mean(h^2) + eps) * weight, with h = x + residual.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct RmsNormForward {
  Element element;
  View x;
  View residual;  // may be None; then `h` is x
  View weight;    // x's dtype, or float32
  View y;
  View h;
  float* rstd;  // one for each row
  float eps;
  bool vectorised;
};

struct RmsNormBackward {
  Element element;
  View h;
  View weight;
  View dy;  // x's dtype; or float32, if the weight has x's dtype
  View dh;  // may be None
  View dx;
  View dweight;
  View partial;  // float32 workspace: a row for each of rms_norm_backward_blocks()
  const float* rstd;
};

void launch(const RmsNormForward& arguments, void* stream);
void launch(const RmsNormBackward& arguments, void* stream);
int64_t rms_norm_backward_blocks(int64_t rows);

}  // namespace kernels
