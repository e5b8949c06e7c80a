// The kernels of QK norm with RoPE.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/qk_norm_rope/launch.h"

namespace kernels {

struct QkNormRopeSteps {
  // The other feature of a lane's pair. Only a lane in the unrotated tail has no use for it.
  __device__ static float partner(float value, bool /*in_tail*/) {
    return __shfl_xor_sync(kAllLanes, value, 1);
  }
  __device__ static bool has_work(int64_t /*position*/) { return true; }
};

// A warp for each token, which takes the heads in turn.
template <class T, class Steps>
__global__ void qk_norm_rope(const __grid_constant__ QkNormRopeLaunch a) {
  const int64_t width = a.q.sizes[3];
  const int64_t rotated = 2 * a.cos.sizes[3];
  const int64_t position = blockIdx.x + a.offset;
  if (!Steps::has_work(position)) return;
  for (int64_t head = 0; head < a.q.sizes[2] + a.k.sizes[2]; ++head) {
    const bool is_key = head >= a.q.sizes[2];
    const RowIndex at{0, blockIdx.x, is_key ? head - a.q.sizes[2] : head};
    const Row<T> x = row_at<T>(is_key ? a.k : a.q, at);
    const float rstd =
        rsqrtf(sum_over<warp_sum>(width, [&](int64_t i) { return x.get(i) * x.get(i); }) /
                   static_cast<float>(width) +
               1e-6F);
#pragma unroll 1
    for (int64_t start = 0; start < width; start += kWarp) {
      const int64_t i = start + threadIdx.x;
      float value = i < width && position >= 0 ? x.get(i) * rstd * row_at<T>(a.gain).get(i) : 0;
      const float partner = Steps::partner(value, rotated <= i && i < width);
      if (i < rotated && position >= 0) {
        const float sine = row_at<float>(a.sin, {0, 0, position})[i / 2];
        value = value * row_at<float>(a.cos, {0, 0, position})[i / 2] +
                partner * (i % 2 == 0 ? -sine : sine);
      }
      if (i < width) row_at<T>(is_key ? a.k_out : a.q_out, at).set(i, value);
    }
  }
}

template <class Steps, class T>
void enqueue(const QkNormRopeLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (a.q.sizes[1] > 0) qk_norm_rope<T, Steps><<<a.q.sizes[1], kWarp, 0, stream>>>(a);
}

}  // namespace kernels
