// Causal attention within each of several packed sequences: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/window_attention.h"

namespace oracles {

inline constexpr const char* kPackedAttentionSignature =
    "q[T, G*Hk, D], k[T, Hk, D], v[T, Hk, D], offsets[B + 1]: int32 offsets to T where D <= 128";

inline at::Tensor packed_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                                   const at::Tensor& offsets) {
  const at::Tensor tokens = at::arange(q.size(0), offsets.options()).unsqueeze(1);
  const at::Tensor first = (offsets * (offsets <= tokens)).amax(1);
  return attention_from(q.transpose(0, 1), k.transpose(0, 1), v.transpose(0, 1), first)
      .transpose(0, 1);
}

}  // namespace oracles
