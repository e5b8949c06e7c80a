// The host side of the cast to fp8.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/quantize_fp8/launch.h"

namespace kernels {

class QuantizeFp8 : public Operation<Fp8Launch, Fp8Steps> {
 public:
  Tensors apply(const Tensor& x, const Tensor& scale) const;
};

}  // namespace kernels
