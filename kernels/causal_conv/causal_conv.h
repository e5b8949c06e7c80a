// The host side of the causal convolution.
#pragma once

#include "kernels/causal_conv/launch.h"
#include "kernels/common/binding.h"

namespace kernels {

class CausalConv : public Operation<ConvLaunch, ConvSteps> {
 public:
  Tensors apply(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& state) const;

  // Backward reads the strides, so any layout will do.
  virtual Tensor accept_gradient(const Tensor& dy) const { return dy; }
};

}  // namespace kernels
