// RMSNorm and then a linear layer with ternary weights: its signature and its reference.
#pragma once

#include "oracles/rms_norm.h"

namespace oracles {

inline constexpr const char* kNormLinearSignature =
    "x[..., In], gain[In], weight[Out, In]: int8 in -1..2, scale[], bias[Out]?, eps in {1e-6, "
    "1e-5}";

inline at::Tensor norm_linear(const at::Tensor& x, const at::Tensor& gain, const at::Tensor& weight,
                              const at::Tensor& scale, const std::optional<at::Tensor>& bias,
                              double eps) {
  const at::Tensor normed = normalised(x, eps) * gain.to(at::kFloat);
  const at::Tensor y = at::matmul(normed, weight.to(at::kFloat).t()) * scale.to(at::kFloat);
  return (bias ? y + bias->to(at::kFloat) : y).to(x.scalar_type());
}

}  // namespace oracles
