// Quantisation to int8: scale = max |x| / 127 in each row, and code = round(x / scale).
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct Int8Launch {
  Element element;
  View x;
  View codes;
  float* scales;
};

}  // namespace kernels
