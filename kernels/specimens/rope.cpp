// Bugs that shipped in RoPE kernels. docs/specimens.md says where.
#include "kernels/rope/rope.h"

#include "kernels/specimens/rope_constant_tail.h"
#include "oracles/rope.h"

namespace kernels {
namespace {

// Backward rotates its copy of the gradient in place, and the copy keeps the zero strides.
class ZeroStrideGrad : public Rope {
  Buffers backward_buffers(const Tensor& upstream) const override {
    Tensor distinct = upstream;
    for (int64_t dim = 0; dim < upstream.dim(); ++dim) {
      if (upstream.stride(dim) == 0) distinct = distinct.slice(dim, 0, 1);
    }
    const Tensor copy = distinct.clone().expand(upstream.sizes());
    return {copy, copy};
  }
};

// The rotation is in place, and the copy that should come first is never made.
class MutatesInput : public Rope {
  Buffers forward_buffers(const Tensor& input) const override { return {input, input}; }
};

// Backward stores 1 in the features that are not rotated, which a .sum() loss hides.
class ConstantTailGrad : public Rope {
  void rotate(const RopeLaunch& arguments) const override {
    if (arguments.inverse) {
      launch_with_constant_tail(arguments, fusecheck::current_stream());
    } else {
      Rope::rotate(arguments);
    }
  }
};

// The table is cut to the length of the local input, as if that were the whole sequence.
class ShardedTableSlice : public Rope {
  Tensor shard_table(const Tensor& table, int64_t /*shard*/, int64_t length) const override {
    return table.narrow(0, 0, length);
  }
};

FUSECHECK_TARGET("rope/zero-stride-grad", function_of<ZeroStrideGrad>(&Rope::apply), oracles::rope,
                 oracles::kRopeSignature);
FUSECHECK_TARGET("rope/mutates-input", function_of<MutatesInput>(&Rope::apply), oracles::rope,
                 oracles::kRopeSignature);
FUSECHECK_TARGET("rope/constant-tail-grad", function_of<ConstantTailGrad>(&Rope::apply),
                 oracles::rope, oracles::kRopeSignature);
FUSECHECK_TARGET("rope/sharded-table-slice", function_of<ShardedTableSlice>(&Rope::apply),
                 oracles::rope, oracles::kRopeSignature);

}  // namespace
}  // namespace kernels
