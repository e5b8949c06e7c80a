// The host side of cross entropy, alone and behind a linear layer.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/cross_entropy/launch.h"

namespace kernels {

class CrossEntropy : public Operation<CrossEntropyLaunch> {
 public:
  Tensor apply(const Tensor& logits, const Tensor& labels, const std::string& reduction) const;
  // The logits exist only for a few rows at a time.
  Tensor after_linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                      const Tensor& labels) const;

  // In float16, small probabilities would be lost before a scaled loss could lift them.
  virtual Tensor gradient_buffer(const Tensor& logits) const {
    return float_workspace(logits.sizes(), logits);
  }
  virtual Tensor divisor(const Tensor& labels) const { return (labels >= 0).sum().clamp_min(1); }
  // What the stored gradient is multiplied by.
  virtual Tensor factor(const Tensor& upstream) const { return upstream; }
  virtual bool needs_gradients(const Tensors& inputs) const {
    return std::ranges::any_of(
        inputs, [](const Tensor& input) { return input.defined() && input.requires_grad(); });
  }
  virtual at::ScalarType logits_dtype(const Tensor& /*x*/, at::ScalarType computed_in) const {
    return computed_in;
  }
};

}  // namespace kernels
