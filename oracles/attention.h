// Grouped-query attention: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

#include <cmath>

namespace oracles {

inline constexpr const char* kAttentionSignature =
    "q[B, G*Hk, Sq, D], k[B, Hk, Sk, D], v[B, Hk, Sk, D], causal in {false, true} "
    "where B >= 0, D <= 128";

// It computes in the inputs' dtype, since fused attention may round its probabilities and its
// saved output to that dtype.
inline at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                            bool causal) {
  const int64_t group = q.size(1) / k.size(1);
  at::Tensor scores =
      at::matmul(q, k.repeat_interleave(group, 1).mT()) / std::sqrt(static_cast<double>(q.size(3)));
  if (causal) {
    const at::Tensor future =
        at::ones({q.size(2), k.size(2)}, q.options().dtype(at::kBool)).triu(1);
    scores = scores.masked_fill(future, -INFINITY);
  }
  return at::matmul(scores.softmax(-1), v.repeat_interleave(group, 1));
}

}  // namespace oracles
