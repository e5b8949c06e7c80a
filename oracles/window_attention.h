// Causal attention in a sliding window: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kWindowAttentionSignature =
    "q[B, G*Hk, S, D], k[B, Hk, S, D], v[B, Hk, S, D], window in 0..200 where D <= 128";

// Query i sees the keys from first[i] to i. Scores are in float32, and probabilities in v's dtype.
inline at::Tensor attention_from(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                                 const at::Tensor& first) {
  const int64_t group = q.size(-3) / k.size(-3);
  const at::Tensor tokens = at::arange(q.size(-2), first.options());
  const at::Tensor hidden = (tokens > tokens.unsqueeze(1)) | (tokens < first.unsqueeze(1));
  const at::Tensor scores =
      at::matmul(q.to(at::kFloat), k.to(at::kFloat).repeat_interleave(group, -3).mT()) /
      std::sqrt(static_cast<double>(q.size(-1)));
  return at::matmul(scores.masked_fill(hidden, -INFINITY).softmax(-1).to(v.scalar_type()),
                    v.repeat_interleave(group, -3));
}

inline at::Tensor window_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                                   int64_t window) {
  return attention_from(q, k, v, at::arange(q.size(2), q.options().dtype(at::kLong)) - window);
}

}  // namespace oracles
