// Rotary position embedding of Q and K: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kRopeSignature =
    "q[B, G*Hk, Shards*S, 2*R + Tail], k[B, Hk, Shards*S, 2*R + Tail], "
    "cos[Shards*S + Spare, R]: float32 const in -1.0..1.0, "
    "sin[Shards*S + Spare, R]: float32 const in -1.0..1.0, "
    "positions[B, Shards*S]?: int64 in 0..Shards*S + Spare, "
    "interleaved in {false, true}, shards = Shards "
    "where B >= 0, Tail >= 0, Spare >= 0, Shards <= 8";

// The result does not depend on how the sequence was sharded.
inline std::vector<at::Tensor> rope(const at::Tensor& q, const at::Tensor& k, const at::Tensor& cos,
                                    const at::Tensor& sin,
                                    const std::optional<at::Tensor>& positions, bool interleaved,
                                    int64_t /*shards*/) {
  const auto angles = [&](const at::Tensor& table) {
    return positions ? table.index({*positions}).unsqueeze(1) : table.narrow(0, 0, q.size(2));
  };
  const at::Tensor c = angles(cos);
  const at::Tensor s = angles(sin);
  const int64_t pairs = cos.size(1);
  const auto rotate = [&](const at::Tensor& x) {
    const at::Tensor wide = x.to(at::kFloat);
    const at::Tensor a = interleaved ? wide.slice(-1, 0, 2 * pairs, 2) : wide.slice(-1, 0, pairs);
    const at::Tensor b =
        interleaved ? wide.slice(-1, 1, 2 * pairs, 2) : wide.slice(-1, pairs, 2 * pairs);
    const at::Tensor rotated =
        at::stack({a * c - b * s, b * c + a * s}, interleaved ? -1 : -2).flatten(-2);
    return at::cat({rotated, wide.slice(-1, 2 * pairs)}, -1).to(x.scalar_type());
  };
  return {rotate(q), rotate(k)};
}

}  // namespace oracles
