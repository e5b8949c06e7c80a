// The launchers of a ternary linear layer behind an RMSNorm:
//   y = scale * (x * rsqrt(mean(x^2) + eps) * gain) @ weight^T + bias
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct NormLinearForward {
  Element element;
  View x;
  View gain;
  View weight;  // int8 [Out, In]
  View scale;
  View bias;  // may be None
  View y;
  float* rstd;  // one for each row
  float eps;
};

// Takes dy back through the linear layer. RMSNorm's backward does the rest.
struct NormLinearBackward {
  Element element;
  View x;
  View gain;
  View weight;
  View scale;
  View dy;
  View dnormed;   // float32, shaped like x
  View dbias;     // may be None
  float* dscale;  // starts at zero
  const float* rstd;
};

void launch(const NormLinearForward& arguments, void* stream);
void launch(const NormLinearBackward& arguments, void* stream);

}  // namespace kernels
