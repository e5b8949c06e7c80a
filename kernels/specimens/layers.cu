// The device side of the activation, convolution and routing specimens.
#include "kernels/causal_conv/causal_conv.cuh"
#include "kernels/glu/glu.cuh"
#include "kernels/topk_routing/topk_routing.cuh"

namespace kernels {

struct Offset32 : GluSteps {
  __device__ static int64_t start_of(int64_t row, int64_t pitch) {
    return static_cast<int32_t>(static_cast<uint32_t>(row * pitch));
  }
};

// The next state is taken to begin within x, though a short x leaves some of the old state in it.
struct ClampedStateStart : ConvSteps {
  __device__ static int64_t next_state_start(int64_t length, int64_t past) {
    return max(length, past);
  }
};

// No comparison with NaN holds, so each round ends with the expert that it began with.
struct RanksNan : RoutingSteps {
  __device__ static float rank_by(float score) { return score; }
};

template void launch_with<Offset32>(const GluLaunch&, void*);
template void launch_with<ClampedStateStart>(const ConvLaunch&, void*);
template void launch_with<RanksNan>(const RoutingLaunch&, void*);

}  // namespace kernels
