// The kernels of masked softmax.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/masked_softmax/launch.h"

namespace kernels {

struct SoftmaxSteps {
  static constexpr float kMasked = -INFINITY;
};

// A block for each row. Backward computes y again, since the saved one has been rounded.
template <class T, class Steps>
__global__ void masked_softmax(const SoftmaxLaunch a) {
  const int64_t width = a.x.sizes[3];
  const RowIndex at = row_index(a.x, blockIdx.x);
  const Row<T> result = row_at<T>(a.result, at);
  const auto score = [&](int64_t i) {
    return row_at<bool>(a.mask, at)[i] ? Steps::kMasked : row_at<T>(a.x, at).get(i) * a.scale;
  };

  const float largest = max_over(width, score);
  if (largest == -INFINITY) return for_each(width, [&](int64_t i) { result.set(i, 0); });
  const float sum = sum_over(width, [&](int64_t i) { return expf(score(i) - largest); });
  const auto y = [&](int64_t i) { return expf(score(i) - largest) / sum; };
  if (a.dy.data == nullptr) return for_each(width, [&](int64_t i) { result.set(i, y(i)); });

  const Row<T> dy = row_at<T>(a.dy, at);
  const float along = sum_over(width, [&](int64_t i) { return y(i) * dy.get(i); });
  for_each(width, [&](int64_t i) { result.set(i, a.scale * y(i) * (dy.get(i) - along)); });
}

template <class Steps, class T>
void enqueue(const SoftmaxLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.x) > 0)
    masked_softmax<T, Steps><<<row_count(a.x), threads_for(a.x.sizes[3]), 0, stream>>>(a);
}

}  // namespace kernels
