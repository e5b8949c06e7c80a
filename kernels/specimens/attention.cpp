// Bugs that shipped in attention kernels. docs/specimens.md says where.
#include "kernels/attention/attention.h"

#include "oracles/attention.h"

namespace kernels {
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

FUSECHECK_TARGET("attention/size1-stride-check", function_of<Size1StrideCheck>(&Attention::apply),
                 oracles::attention, oracles::kAttentionSignature);

}  // namespace
}  // namespace kernels
