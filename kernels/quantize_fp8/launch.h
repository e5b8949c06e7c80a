// Casts x * scale to fp8 (e4m3), and writes it both as it is and transposed.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct Fp8Launch {
  Element element;
  View x;
  const float* scale;
  View y;
  View transposed;
};

struct Fp8Steps;

}  // namespace kernels
