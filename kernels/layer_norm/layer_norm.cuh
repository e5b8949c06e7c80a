// The kernels of LayerNorm.
#pragma once

#include "kernels/common/column_sum.cuh"
#include "kernels/common/device.cuh"
#include "kernels/common/moments.cuh"
#include "kernels/layer_norm/launch.h"

namespace kernels {

struct LayerNormSteps {
  static dim3 grid(int64_t rows) { return rows; }
  __device__ static int64_t row() { return blockIdx.x; }
  // Of the lanes that pad a row to a power of two.
  __device__ static float padding_deviation(float /*mean*/) { return 0; }
};

// A block for each row.
template <class T, class Steps>
__global__ void layer_norm(const LayerNormLaunch a) {
  const int64_t width = a.x.sizes[3];
  const RowIndex at = row_index(a.x, Steps::row());
  const Row<T> x = row_at<T>(a.x, at);
  const Row<T> weight = row_at<T>(a.weight);
  const Row<T> result = row_at<T>(a.result, at);

  const float mean =
      sum_over(width, [&](int64_t i) { return x.get(i); }) / static_cast<float>(width);
  const float squares = sum_over(int64_t{1} << (64 - __clzll(width - 1)), [&](int64_t i) {
    const float deviation = i < width ? x.get(i) - mean : Steps::padding_deviation(mean);
    return deviation * deviation;
  });
  const Moments moments{mean, rsqrtf(squares / static_cast<float>(width) + a.eps)};
  const auto n = [&](int64_t i) { return moments.standardise(x.get(i)); };
  if (a.dy.data == nullptr) {
    return for_each(width, [&](int64_t i) {
      result.set(i, n(i) * weight.get(i) + (a.bias.data != nullptr ? row_at<T>(a.bias).get(i) : 0));
    });
  }
  const Row<T> dy = row_at<T>(a.dy, at);
  standardise_backward(
      width, moments.rstd, n, [&](int64_t i) { return dy.get(i) * weight.get(i); },
      [&](int64_t i, float dx) {
        result.set(i, dx);
        row_at<float>(a.products, at)[i] = dy.get(i) * n(i);
      });
}

template <class Steps, class T>
void enqueue(const LayerNormLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.x) > 0)
    layer_norm<T, Steps><<<Steps::grid(row_count(a.x)), threads_for(a.x.sizes[3]), 0, stream>>>(a);
  if (a.dweight.data != nullptr) launch_column_sum<float, T>(a.products, a.dweight, stream);
  if (a.dbias.data != nullptr) launch_column_sum<T, T>(a.dy, a.dbias, stream);
}

}  // namespace kernels
