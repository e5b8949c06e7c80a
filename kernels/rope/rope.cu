// Instantiates the RoPE kernel.
#include "kernels/rope/rope.cuh"

namespace kernels {
namespace {

struct KeepTail {
  __device__ float operator()(float value) const { return value; }
};

}  // namespace

void launch(const RopeLaunch& arguments, void* stream) { launch_rope<KeepTail>(arguments, stream); }

}  // namespace kernels
