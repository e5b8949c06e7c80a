// Bugs that shipped in activations, convolutions, routers and MLPs. docs/detection.md says where.
#include "kernels/causal_conv/causal_conv.h"
#include "kernels/gated_linear/gated_linear.h"
#include "kernels/glu/glu.h"
#include "kernels/specimens/specimen.h"
#include "kernels/topk_routing/topk_routing.h"
#include "oracles/causal_conv.h"
#include "oracles/gated_linear.h"
#include "oracles/swiglu.h"
#include "oracles/topk_routing.h"

namespace kernels {

struct Offset32;
struct ClampedStateStart;
struct RanksNan;

namespace {

// No rows make a grid of no blocks.
class EmptyGrid : public Glu {
  bool has_work(const Tensor& /*gate*/) const override { return true; }
};

// Backward saves memory by writing each gradient over its input.
class OverwritesInputs : public Glu {
  Tensor gradient_buffer(const Tensor& input) const override {
    return input.is_contiguous() ? input.detach() : dense_like(input);
  }
};

// A gradient whose last stride is 1 is taken to be dense.
class DenseUpstreamGrad : public CausalConv {
  Tensor accept_gradient(const Tensor& dy) const override {
    if (dy.stride(2) != 1 || dy.stride(1) < dy.size(2) || dy.stride(0) < dy.size(1) * dy.size(2))
      return dy.contiguous();
    return dy.as_strided(dy.sizes(), {dy.size(1) * dy.size(2), dy.size(2), 1});
  }
};

// The output takes the place of an x of its shape, which other blocks are still reading.
class InPlaceOutput : public GatedLinear {
  Tensor output_buffer(const Tensor& x, int64_t width) const override {
    return width == x.size(1) ? x : GatedLinear::output_buffer(x, width);
  }
};

// One workspace serves all calls, and is replaced when it is too small.
class MovingWorkspace : public GatedLinear {
  Tensor workspace(const Tensor& y) const override {
    static Tensor& shared = lasting_tensor();
    if (!shared.defined() || shared.numel() < y.numel()) shared = GatedLinear::workspace(y);
    return shared;
  }
};

FUSECHECK_TARGET("swiglu/32-bit-offset", function_of<WithSteps<Glu, Offset32>>(&Glu::swiglu),
                 oracles::swiglu, oracles::kGluSignature);
FUSECHECK_TARGET("swiglu/empty-grid", function_of<EmptyGrid>(&Glu::swiglu), oracles::swiglu,
                 oracles::kGluSignature);
FUSECHECK_TARGET("swiglu/overwrites-inputs", function_of<OverwritesInputs>(&Glu::swiglu),
                 oracles::swiglu, oracles::kGluSignature);
FUSECHECK_TARGET("causal_conv/dense-upstream-grad",
                 function_of<DenseUpstreamGrad>(&CausalConv::apply), oracles::causal_conv,
                 oracles::kCausalConvSignature);
FUSECHECK_TARGET("causal_conv/state-grad-clamp",
                 function_of<WithSteps<CausalConv, ClampedStateStart>>(&CausalConv::apply),
                 oracles::causal_conv, oracles::kCausalConvSignature);
FUSECHECK_TARGET("topk_routing/nan-repeats-expert",
                 function_of<WithSteps<TopkRouting, RanksNan>>(&TopkRouting::apply),
                 oracles::topk_routing, oracles::kTopkRoutingSignature, {.non_finite = true});
FUSECHECK_TARGET("gated_linear/in-place-output", function_of<InPlaceOutput>(&GatedLinear::apply),
                 oracles::gated_linear, oracles::kGatedLinearSignature, GatedLinear::options());
FUSECHECK_TARGET("gated_linear/moving-workspace", function_of<MovingWorkspace>(&GatedLinear::apply),
                 oracles::gated_linear, oracles::kGatedLinearSignature, GatedLinear::options());

}  // namespace

}  // namespace kernels
