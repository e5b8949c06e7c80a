// The kernels of the causal convolution.
#pragma once

#include "kernels/causal_conv/launch.h"
#include "kernels/common/column_sum.cuh"
#include "kernels/common/device.cuh"

namespace kernels {

struct ConvSteps {
  // The first of the inputs that get the next state's gradient.
  __device__ static int64_t next_state_start(int64_t length, int64_t /*past*/) { return length; }
};

// A block for each channel of each sample.
template <class T, class Steps>
__global__ void causal_conv(const ConvLaunch a) {
  const RowIndex at = row_index(a.x, blockIdx.x);
  const int64_t length = a.x.sizes[3];
  const int64_t past = a.weight.sizes[3] - 1;
  const Row<T> weight = row_at<T>(a.weight, {0, 0, at.inner});
  const Row<T> y = row_at<T>(a.y, at);
  const Row<T> next_state = row_at<T>(a.next_state, at);
  const auto input = [&](int64_t i) {
    if (i >= past) return row_at<T>(a.x, at).get(i - past);
    return a.state.data != nullptr ? row_at<T>(a.state, at).get(i) : 0;
  };

  if (a.dx.data == nullptr) {
    for_each(past, [&](int64_t i) { next_state.set(i, input(length + i)); });
    return for_each(length, [&](int64_t t) {
      float sum = 0;
#pragma unroll 1
      for (int64_t w = 0; w <= past; ++w) sum += weight.get(w) * input(t + w);
      y.set(t, sum);
    });
  }

  for_each(past + length, [&](int64_t i) {
    const int64_t carried = i - Steps::next_state_start(length, past);
    float sum = carried >= 0 ? next_state.get(carried) : 0;
#pragma unroll 1
    for (int64_t t = max(i - past, int64_t{0}); t <= i && t < length; ++t)
      sum += weight.get(i - t) * y.get(t);
    if (i >= past) row_at<T>(a.dx, at).set(i - past, sum);
    if (i < past && a.dstate.data != nullptr) row_at<T>(a.dstate, at).set(i, sum);
  });
  for (int64_t w = 0; w <= past; ++w) {
    const float sum = sum_over(length, [&](int64_t t) { return y.get(t) * input(t + w); });
    if (threadIdx.x == 0)
      row_at<float>(a.partial, {0, 0, at.middle})[at.inner * (past + 1) + w] = sum;
  }
}

template <class Steps, class T>
void enqueue(const ConvLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  causal_conv<T, Steps><<<row_count(a.x), threads_for(a.x.sizes[3]), 0, stream>>>(a);
  if (a.dx.data != nullptr) launch_column_sum<float, T>(a.partial, a.dweight, stream);
}

}  // namespace kernels
