// Cross entropy with ignored labels: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kCrossEntropySignature =
    "logits[N, V], labels[N]: int64 in 0..V or -100, reduction in {'mean', 'sum', 'none'} where V "
    ">= 2";

// The loss is float32. The mean of no labels is zero.
inline at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                const std::string& reduction) {
  at::Tensor losses =
      at::nll_loss(logits.to(at::kFloat).log_softmax(-1), labels, {}, at::Reduction::None);
  if (reduction == "none") return losses;
  return reduction == "sum" ? losses.sum() : losses.sum() / (labels >= 0).sum().clamp_min(1);
}

}  // namespace oracles
