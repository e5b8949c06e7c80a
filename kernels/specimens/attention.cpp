// Bugs that shipped in attention kernels. docs/detection.md says where.
#include "kernels/attention/attention.h"
#include "kernels/paged_decode/paged_decode.h"
#include "kernels/specimens/specimen.h"
#include "oracles/attention.h"
#include "oracles/paged_decode.h"
#include "oracles/window_attention.h"

namespace kernels {

struct InfinitePivot;
struct DivergentBarrier;
struct HalfProducts;
struct HiddenKeysOverflow;
struct WeighsUnusedSlots;

namespace {

// Two contiguous tensors of one shape can still differ in the stride of a dimension of size 1.
class Size1StrideCheck : public Attention {
  Tensor accept_gradient(const Tensor& out, const Tensor& dout) const override {
    Tensor contiguous = dout.contiguous();
    TORCH_CHECK(contiguous.strides() == out.strides(),
                "out and its gradient must have equal strides, got ", out.strides(), " and ",
                contiguous.strides());
    return contiguous;
  }
};

// Nothing checks that the key heads divide the query heads.
class UnevenHeads : public Attention {
  bool shares_heads(int64_t /*queries*/, int64_t /*keys*/) const override { return true; }
};

class OverflowingBackward : public Attention {
  void run_backward(const AttentionBackward& arguments) const override {
    launch_with<HiddenKeysOverflow>(arguments, fusecheck::current_stream());
  }
};

// A contiguous cache's pages are taken to lie one head's stride apart for each head.
class Size1HeadStride : public PagedDecode {
  View cache_view(const Tensor& cache) const override {
    View view = view_of(cache);
    if (cache.is_contiguous()) view.strides[0] = view.sizes[1] * view.strides[1];
    return view;
  }
};

// The workspace is cleared once, and each call resets only its own counters. Those of a larger call
// lie where a smaller one has left its partial results.
class StaleCounters : public PagedDecode {
  Tensor workspace(int64_t /*counters*/, int64_t words, const Tensor& beside) const override {
    static Tensor& shared = lasting_tensor();
    if (!shared.defined() || shared.numel() < words)
      shared = float_workspace({words + 65536}, beside).zero_();
    return shared;
  }
};

FUSECHECK_TARGET("attention/size1-stride-check", function_of<Size1StrideCheck>(&Attention::apply),
                 oracles::attention, oracles::kAttentionSignature);
FUSECHECK_TARGET("attention/uneven-heads", function_of<UnevenHeads>(&Attention::apply),
                 oracles::attention, oracles::kAttentionSignature);
FUSECHECK_TARGET("window_attention/masked-tile",
                 function_of<WithSteps<Attention, InfinitePivot>>(&Attention::in_window),
                 oracles::window_attention, oracles::kWindowAttentionSignature);
FUSECHECK_TARGET("window_attention/divergent-barrier",
                 function_of<WithSteps<Attention, DivergentBarrier>>(&Attention::in_window),
                 oracles::window_attention, oracles::kWindowAttentionSignature);
FUSECHECK_TARGET("window_attention/half-products",
                 function_of<WithSteps<Attention, HalfProducts>>(&Attention::in_window),
                 oracles::window_attention, oracles::kWindowAttentionSignature);
FUSECHECK_TARGET("window_attention/hidden-keys-overflow",
                 function_of<OverflowingBackward>(&Attention::in_window), oracles::window_attention,
                 oracles::kWindowAttentionSignature);
FUSECHECK_TARGET("paged_decode/size1-head-stride",
                 function_of<Size1HeadStride>(&PagedDecode::apply), oracles::paged_decode,
                 oracles::kPagedDecodeSignature, PagedDecode::options());
FUSECHECK_TARGET("paged_decode/unused-slots",
                 function_of<WithSteps<PagedDecode, WeighsUnusedSlots>>(&PagedDecode::apply),
                 oracles::paged_decode, oracles::kPagedDecodeSignature, PagedDecode::options());
FUSECHECK_TARGET("paged_decode/stale-counters", function_of<StaleCounters>(&PagedDecode::apply),
                 oracles::paged_decode, oracles::kPagedDecodeSignature, PagedDecode::options());

}  // namespace

}  // namespace kernels
