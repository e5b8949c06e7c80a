// RMSNorm with an optional residual add: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kRmsNormSignature =
    "x[..., D], weight[D]: float|float32, residual[..., D]?, eps in {1e-6, 1e-5}";

inline at::Tensor normalised(const at::Tensor& x, double eps) {
  const at::Tensor wide = x.to(at::kFloat);
  return wide * at::rsqrt(wide.square().mean(-1, /*keepdim=*/true) + eps);
}

// With a residual, also returns the sum that was normalised.
inline std::vector<at::Tensor> rms_norm(const at::Tensor& x, const at::Tensor& weight,
                                        const std::optional<at::Tensor>& residual, double eps) {
  const at::Tensor h = residual ? x + *residual : x;
  const at::Tensor y = (normalised(h, eps) * weight.to(at::kFloat)).to(x.scalar_type());
  if (residual) return {y, h};
  return {y};
}

}  // namespace oracles
