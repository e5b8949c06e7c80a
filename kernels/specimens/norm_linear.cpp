// Bugs that shipped in fused norm and linear layers. docs/specimens.md says where.
#include "kernels/norm_linear/norm_linear.h"

#include "oracles/norm_linear.h"

namespace kernels {
namespace {

// The norm's gain has an entry for each output feature, and is read for each input feature.
class GainSizedByOutput : public NormLinear {
  Tensor norm_gain(const Tensor& gain, const Tensor& weight) const override {
    Tensor held = at::ones({weight.size(0)}, gain.options());
    held.slice(0, 0, gain.size(0)).copy_(gain.slice(0, 0, held.size(0)));
    return held;
  }
};

FUSECHECK_TARGET("norm_linear/gain-sized-by-output",
                 function_of<GainSizedByOutput>(&NormLinear::apply), oracles::norm_linear,
                 oracles::kNormLinearSignature);

}  // namespace
}  // namespace kernels
