// Instantiates the RoPE kernel.
#include "kernels/rope/rope.cuh"

namespace kernels {

struct KeepTail {
  __device__ float operator()(float value) const { return value; }
};

template void launch_rope<KeepTail>(const RopeLaunch&, void*);

}  // namespace kernels
