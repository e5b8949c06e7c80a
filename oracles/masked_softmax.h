// Softmax of scaled scores under a mask: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kMaskedSoftmaxSignature =
    "x[..., D], mask[..., D]: bool, scale in {1.0, 0.125}";

// A row that is masked throughout gives zeros.
inline at::Tensor masked_softmax(const at::Tensor& x, const at::Tensor& mask, double scale) {
  const at::Tensor empty = mask.all(-1, /*keepdim=*/true);
  const at::Tensor scores = (x.to(at::kFloat) * scale).masked_fill(mask & ~empty, -INFINITY);
  return scores.softmax(-1).masked_fill(empty, 0).to(x.scalar_type());
}

}  // namespace oracles
