// A linear layer and the mean cross entropy of its logits: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/cross_entropy.h"

namespace oracles {

inline constexpr const char* kLinearCrossEntropySignature =
    "x[N, H], weight[V, H], bias[V]?, labels[N]: int64 in 0..V or -100 where V >= 2";

inline at::Tensor linear_cross_entropy(const at::Tensor& x, const at::Tensor& weight,
                                       const std::optional<at::Tensor>& bias,
                                       const at::Tensor& labels) {
  return cross_entropy(at::linear(x, weight, bias), labels, "mean");
}

}  // namespace oracles
