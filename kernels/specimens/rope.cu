// The device side of the RoPE specimens.
#include "kernels/qk_norm_rope/qk_norm_rope.cuh"
#include "kernels/rope/rope.cuh"

namespace kernels {

// Backward stores 1 in the features that are not rotated, which a .sum() loss hides.
struct ConstantTail {
  __device__ float operator()(float /*value*/) const { return 1; }
};

// Padding is skipped, though the output starts unwritten.
struct SkipsPadding : QkNormRopeSteps {
  __device__ static bool has_work(int64_t position) { return position >= 0; }
};

// The shuffle names every lane, and stands in a branch that the tail's lanes skip.
struct DivergentShuffle : QkNormRopeSteps {
  __device__ static float partner(float value, bool in_tail) {
    return in_tail ? 0 : __shfl_xor_sync(kAllLanes, value, 1);
  }
};

template void launch_rope<ConstantTail>(const RopeLaunch&, void*);
template void launch_with<SkipsPadding>(const QkNormRopeLaunch&, void*);
template void launch_with<DivergentShuffle>(const QkNormRopeLaunch&, void*);

}  // namespace kernels
