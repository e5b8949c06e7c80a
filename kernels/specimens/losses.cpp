// Bugs that shipped in softmax and loss kernels. docs/detection.md says where.
#include "kernels/cross_entropy/cross_entropy.h"
#include "kernels/masked_softmax/masked_softmax.h"
#include "kernels/specimens/specimen.h"
#include "oracles/linear_cross_entropy.h"
#include "oracles/masked_softmax.h"

namespace kernels {

struct FiniteMask;

namespace {

// Backward works in place on a contiguous gradient, which is the caller's own if it was dense.
class OverwritesUpstreamGrad : public MaskedSoftmax {
  Tensor gradient_buffer(const Tensor& upstream) const override {
    return upstream.is_contiguous() ? upstream : dense_like(upstream);
  }
};

// Forward saves memory by leaving the gradient in the logits.
class GradientInLogits : public CrossEntropy {
  Tensor gradient_buffer(const Tensor& logits) const override {
    return logits.is_contiguous() ? logits.detach() : CrossEntropy::gradient_buffer(logits);
  }
};

// Backward assumes that the loss is the last step.
class IgnoresUpstreamGrad : public CrossEntropy {
  Tensor factor(const Tensor& upstream) const override { return at::ones_like(upstream); }
};

class CountsIgnoredLabels : public CrossEntropy {
  Tensor divisor(const Tensor& labels) const override {
    return at::full({}, labels.numel(), labels.options());
  }
};

// Only x is asked, so a frozen input leaves the weight with no gradient.
class WrongGradFlag : public CrossEntropy {
  bool needs_gradients(const Tensors& inputs) const override { return inputs[0].requires_grad(); }
};

// The buffer has x's dtype, and the product that goes into it has autocast's.
class IgnoresAutocast : public CrossEntropy {
  at::ScalarType logits_dtype(const Tensor& x, at::ScalarType /*computed_in*/) const override {
    return x.scalar_type();
  }
};

FUSECHECK_TARGET("masked_softmax/overwrites-upstream-grad",
                 function_of<OverwritesUpstreamGrad>(&MaskedSoftmax::apply),
                 oracles::masked_softmax, oracles::kMaskedSoftmaxSignature);
FUSECHECK_TARGET("masked_softmax/uniform-masked-row",
                 function_of<WithSteps<MaskedSoftmax, FiniteMask>>(&MaskedSoftmax::apply),
                 oracles::masked_softmax, oracles::kMaskedSoftmaxSignature);
FUSECHECK_TARGET("cross_entropy/gradient-in-logits",
                 function_of<GradientInLogits>(&CrossEntropy::apply), oracles::cross_entropy,
                 oracles::kCrossEntropySignature);
FUSECHECK_TARGET("cross_entropy/ignores-upstream-grad",
                 function_of<IgnoresUpstreamGrad>(&CrossEntropy::apply), oracles::cross_entropy,
                 oracles::kCrossEntropySignature);
FUSECHECK_TARGET("cross_entropy/counts-ignored-labels",
                 function_of<CountsIgnoredLabels>(&CrossEntropy::apply), oracles::cross_entropy,
                 oracles::kCrossEntropySignature);
FUSECHECK_TARGET("linear_cross_entropy/wrong-grad-flag",
                 function_of<WrongGradFlag>(&CrossEntropy::after_linear),
                 oracles::linear_cross_entropy, oracles::kLinearCrossEntropySignature,
                 {.autocast = true});
FUSECHECK_TARGET("linear_cross_entropy/ignores-autocast",
                 function_of<IgnoresAutocast>(&CrossEntropy::after_linear),
                 oracles::linear_cross_entropy, oracles::kLinearCrossEntropySignature,
                 {.autocast = true});

}  // namespace

}  // namespace kernels
