// GroupNorm on images: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/layer_norm.h"

namespace oracles {

inline constexpr const char* kGroupNormSignature =
    "x[B, G*C, H, W], weight[G*C], bias[G*C], groups = G, eps in {1e-5, 1e-6}";

inline at::Tensor group_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                             int64_t groups, double eps) {
  const auto by_channel = [](const at::Tensor& tensor) {
    return tensor.to(at::kFloat).reshape({-1, 1, 1});
  };
  const at::Tensor normed =
      standardised(x.reshape({x.size(0), groups, -1}), eps).reshape(x.sizes());
  return (normed * by_channel(weight) + by_channel(bias)).to(x.scalar_type());
}

}  // namespace oracles
