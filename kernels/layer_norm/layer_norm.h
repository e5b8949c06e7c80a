// The host side of LayerNorm.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/layer_norm/launch.h"

namespace kernels {

class LayerNorm : public Operation<LayerNormLaunch, LayerNormSteps> {
 public:
  Tensor apply(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
               double eps) const;
};

}  // namespace kernels
