// Bugs that shipped in norm kernels. docs/detection.md says where.
#include "kernels/group_norm/group_norm.h"
#include "kernels/layer_norm/layer_norm.h"
#include "kernels/norm_linear/norm_linear.h"
#include "kernels/rms_norm/rms_norm.h"
#include "kernels/specimens/specimen.h"
#include "oracles/group_norm.h"
#include "oracles/norm_linear.h"

namespace kernels {

struct PaddedVariance;
struct RowsOnGridY;
struct Bfloat16RowSum;

namespace {

// The norm's gain has an entry for each output feature, and is read for each input feature.
class GainSizedByOutput : public NormLinear {
  Tensor norm_gain(const Tensor& gain, const Tensor& weight) const override {
    Tensor held = at::ones({weight.size(0)}, gain.options());
    held.slice(0, 0, gain.size(0)).copy_(gain.slice(0, 0, held.size(0)));
    return held;
  }
};

// Sizes and strides decide on vector loads, and the address does not.
class UnalignedVectors : public RmsNorm {
  bool suits_vectors(const View& view) const override {
    View moved = view;
    if (view.data != nullptr) moved.data = &moved;
    moved.element_bytes = 1;
    return is_vectorisable(moved);
  }
};

// Many narrow rows have a path of their own for the weight's gradient.
class LowPrecisionRowSum : public RmsNorm {
  void run_backward(const RmsNormBackward& a) const override {
    RmsNorm::run_backward(a);
    if (a.element == Element::bfloat16 && a.h.sizes[3] <= 256 && row_count(a.h) >= 32768)
      launch_with<Bfloat16RowSum>(a, fusecheck::current_stream());
  }
};

// Backward's workspace is sized as if x had three dimensions.
class ShortBuffer : public GroupNorm {
  int64_t plane(const Tensor& x) const override { return x.size(-1); }
};

// Backward is not told of the groups, and takes its default.
class ForgetsGroups : public GroupNorm {
  int64_t groups_in_backward(int64_t /*groups*/) const override { return 1; }
};

FUSECHECK_TARGET("norm_linear/gain-sized-by-output",
                 function_of<GainSizedByOutput>(&NormLinear::apply), oracles::norm_linear,
                 oracles::kNormLinearSignature);
FUSECHECK_TARGET("rms_norm/unaligned-vectors", function_of<UnalignedVectors>(&RmsNorm::apply),
                 oracles::rms_norm, oracles::kRmsNormSignature);
FUSECHECK_TARGET("rms_norm/low-precision-row-sum", function_of<LowPrecisionRowSum>(&RmsNorm::apply),
                 oracles::rms_norm, oracles::kRmsNormSignature);
FUSECHECK_TARGET("layer_norm/padded-variance",
                 function_of<WithSteps<LayerNorm, PaddedVariance>>(&LayerNorm::apply),
                 oracles::layer_norm, oracles::kLayerNormSignature);
FUSECHECK_TARGET("layer_norm/rows-on-grid-y",
                 function_of<WithSteps<LayerNorm, RowsOnGridY>>(&LayerNorm::apply),
                 oracles::layer_norm, oracles::kLayerNormSignature);
FUSECHECK_TARGET("group_norm/short-buffer", function_of<ShortBuffer>(&GroupNorm::apply),
                 oracles::group_norm, oracles::kGroupNormSignature);
FUSECHECK_TARGET("group_norm/forgets-groups", function_of<ForgetsGroups>(&GroupNorm::apply),
                 oracles::group_norm, oracles::kGroupNormSignature);

}  // namespace

}  // namespace kernels
