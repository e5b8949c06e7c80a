// RMSNorm of each head of Q and K, and then RoPE: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/rms_norm.h"
#include "oracles/rope.h"

namespace oracles {

inline constexpr const char* kQkNormRopeSignature =
    "q[S, G*Hk, 2*R + Tail], k[S, Hk, 2*R + Tail], gain[2*R + Tail], cos[S + 4, R]: float32 in "
    "-1.0..1.0, sin[S + 4, R]: float32 in -1.0..1.0, offset in -4..5 where Tail >= 0";

// Token i has position i + offset. A token before position 0 is padding, and gives zeros.
inline std::vector<at::Tensor> qk_norm_rope(const at::Tensor& q, const at::Tensor& k,
                                            const at::Tensor& gain, const at::Tensor& cos,
                                            const at::Tensor& sin, int64_t offset) {
  const at::Tensor positions = at::arange(q.size(0), q.options().dtype(at::kLong)) + offset;
  const auto as_batch = [&](const at::Tensor& x) {
    return (normalised(x, 1e-6) * gain.to(at::kFloat)).transpose(0, 1).unsqueeze(0);
  };
  std::vector<at::Tensor> outputs =
      rope(as_batch(q), as_batch(k), cos, sin, positions.clamp_min(0).unsqueeze(0),
           /*interleaved=*/true, 1);
  for (at::Tensor& output : outputs)
    output = output[0]
                 .transpose(0, 1)
                 .masked_fill((positions < 0).view({-1, 1, 1}), 0)
                 .to(q.scalar_type());
  return outputs;
}

}  // namespace oracles
