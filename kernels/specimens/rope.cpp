// Bugs that shipped in RoPE kernels. docs/detection.md says where.
#include "kernels/rope/rope.h"

#include "kernels/qk_norm_rope/qk_norm_rope.h"
#include "kernels/specimens/specimen.h"
#include "oracles/qk_norm_rope.h"
#include "oracles/rope.h"

namespace kernels {

struct ConstantTail;
struct SkipsPadding;
struct DivergentShuffle;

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

class ConstantTailGrad : public Rope {
  void rotate(const RopeLaunch& arguments) const override {
    if (arguments.inverse) {
      launch_rope<ConstantTail>(arguments, fusecheck::current_stream());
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

// Every sample is rotated by the first one's angles.
class OneTableForBatch : public Rope {
  void rotate(const RopeLaunch& given) const override {
    RopeLaunch arguments = given;
    arguments.positions.strides[2] = 0;
    Rope::rotate(arguments);
  }
};

FUSECHECK_TARGET("rope/one-table-for-batch", function_of<OneTableForBatch>(&Rope::apply),
                 oracles::rope, oracles::kRopeSignature);
FUSECHECK_TARGET("qk_norm_rope/unwritten-rows",
                 function_of<WithSteps<QkNormRope, SkipsPadding>>(&QkNormRope::apply),
                 oracles::qk_norm_rope, oracles::kQkNormRopeSignature, {.backward = false});
FUSECHECK_TARGET("qk_norm_rope/divergent-shuffle",
                 function_of<WithSteps<QkNormRope, DivergentShuffle>>(&QkNormRope::apply),
                 oracles::qk_norm_rope, oracles::kQkNormRopeSignature, {.backward = false});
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
