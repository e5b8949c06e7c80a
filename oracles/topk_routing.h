// The choice of each token's k experts: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kTopkRoutingSignature =
    "scores[N, E], k = K where K <= E, K <= 8, E <= 512";

// Returns each expert's gate and its number. NaN counts as the lowest score, and of equal scores
// the first is taken.
inline std::vector<at::Tensor> topk_routing(const at::Tensor& scores, int64_t k) {
  const auto [sorted, experts] =
      scores.masked_fill(scores.isnan(), -INFINITY).sort(/*stable=*/true, -1, /*descending=*/true);
  return {sorted.narrow(1, 0, k).to(at::kFloat).sigmoid(), experts.narrow(1, 0, k)};
}

}  // namespace oracles
