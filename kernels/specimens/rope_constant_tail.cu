#include "kernels/rope/rope.cuh"
#include "kernels/specimens/rope_constant_tail.h"

namespace kernels {
namespace {

struct ConstantTail {
  __device__ float operator()(float /*value*/) const { return 1; }
};

}  // namespace

void launch_with_constant_tail(const RopeLaunch& arguments, void* stream) {
  launch_rope<ConstantTail>(arguments, stream);
}

}  // namespace kernels
