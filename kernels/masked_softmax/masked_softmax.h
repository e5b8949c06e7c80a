// The host side of masked softmax.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/masked_softmax/launch.h"

namespace kernels {

class MaskedSoftmax : public Operation<SoftmaxLaunch, SoftmaxSteps> {
 public:
  Tensor apply(const Tensor& x, const Tensor& mask, double scale) const;

  virtual Tensor gradient_buffer(const Tensor& upstream) const { return dense_like(upstream); }
};

}  // namespace kernels
