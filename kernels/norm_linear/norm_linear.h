// RMSNorm and then a linear layer with ternary weights, as an autograd function.
#pragma once

#include "kernels/common/binding.h"

namespace kernels {

class NormLinear {
 public:
  virtual ~NormLinear() = default;

  Tensor apply(const Tensor& x, const Tensor& gain, const Tensor& weight, const Tensor& scale,
               const std::optional<Tensor>& bias, double eps) const;

  // The gain that the layer's norm holds.
  virtual Tensor norm_gain(const Tensor& gain, const Tensor& /*weight*/) const { return gain; }
};

}  // namespace kernels
