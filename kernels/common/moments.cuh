// What LayerNorm and GroupNorm share. With n = (x - mean) * rstd and g = dy * weight:
//   dx = rstd * (g - mean(g) - n * mean(g * n))
#pragma once

#include "kernels/common/device.cuh"

namespace kernels {

struct Moments {
  float mean;
  float rstd;
  __device__ float standardise(float x) const { return (x - mean) * rstd; }
};

// The block calls `store(i, dx)` for each of the `count` elements that were normalised together.
template <class N, class G, class Store>
__device__ void standardise_backward(int64_t count, float rstd, N n, G g, Store store) {
  const float mean = sum_over(count, g) / static_cast<float>(count);
  const float along =
      sum_over(count, [&](int64_t i) { return g(i) * n(i); }) / static_cast<float>(count);
  for_each(count, [&](int64_t i) { store(i, rstd * (g(i) - mean - n(i) * along)); });
}

}  // namespace kernels
