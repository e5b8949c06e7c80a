// LayerNorm: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/rms_norm.h"

namespace oracles {

inline constexpr const char* kLayerNormSignature =
    "x[..., D], weight[D], bias[D]?, eps in {1e-5, 1e-6}";

inline at::Tensor standardised(const at::Tensor& x, double eps) {
  const at::Tensor wide = x.to(at::kFloat);
  return normalised(wide - wide.mean(-1, /*keepdim=*/true), eps);
}

inline at::Tensor layer_norm(const at::Tensor& x, const at::Tensor& weight,
                             const std::optional<at::Tensor>& bias, double eps) {
  const at::Tensor y = standardised(x, eps) * weight.to(at::kFloat);
  return (bias ? y + bias->to(at::kFloat) : y).to(x.scalar_type());
}

}  // namespace oracles
