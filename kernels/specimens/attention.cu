// The device side of the attention specimens.
#include "kernels/attention/backward.cuh"
#include "kernels/attention/forward.cuh"
#include "kernels/paged_decode/paged_decode.cuh"

namespace kernels {

// After a tile in which a query sees no key, this subtracts infinity from itself.
struct InfinitePivot : AttentionSteps {
  __device__ static float pivot(float largest) { return largest; }
};

// In a partial tile, only the threads that have a key come to the barrier.
struct DivergentBarrier : AttentionSteps {
  __device__ static void meet(bool has_key) {
    if (has_key) __syncthreads();
  }
};

// The sum is float32, but each product is float16.
struct HalfProducts : AttentionSteps {
  template <class T>
  __device__ static float product(float a, float b) {
    return std::is_same_v<T, __half> ? __half2float(__float2half(a * b)) : a * b;
  }
};

// A hidden key has the score zero, and is multiplied by zero after its probability has overflowed.
struct HiddenKeysOverflow : AttentionSteps {
  template <class T>
  __device__ static float hidden_key(float lse) {
    return static_cast<float>(static_cast<T>(expf(-lse))) * 0;
  }
};

// An unused slot has the weight zero, which does not cancel a NaN.
struct WeighsUnusedSlots : PagedDecodeSteps {
  __device__ static float share(float weight, float value, bool /*used*/) { return weight * value; }
};

template void launch_with<InfinitePivot>(const AttentionForward&, void*);
template void launch_with<DivergentBarrier>(const AttentionForward&, void*);
template void launch_with<HalfProducts>(const AttentionForward&, void*);
template void launch_with<HiddenKeysOverflow>(const AttentionBackward&, void*);
template void launch_with<WeighsUnusedSlots>(const PagedDecodeLaunch&, void*);

}  // namespace kernels
