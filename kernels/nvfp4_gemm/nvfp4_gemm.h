// The host side of the NVFP4 product.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/nvfp4_gemm/launch.h"

namespace kernels {

class Nvfp4Gemm : public Operation<Nvfp4Launch, Nvfp4Steps> {
 public:
  Tensor apply(const Tensor& a, const Tensor& b, const Tensor& a_scale,
               const Tensor& b_scale) const;
};

}  // namespace kernels
