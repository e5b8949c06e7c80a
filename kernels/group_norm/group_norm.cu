// The kernels of GroupNorm.
#include "kernels/common/device.cuh"
#include "kernels/common/moments.cuh"
#include "kernels/group_norm/launch.h"

namespace kernels {

// The `i`-th element of a sample, counted from the start of a channel.
template <class T>
__device__ T& pixel(const View& view, int64_t sample, int64_t channel, int64_t i) {
  const int64_t line = i / view.sizes[3];
  return row_at<T>(
      view, {sample, channel + line / view.sizes[2], line % view.sizes[2]})[i % view.sizes[3]];
}

// A block for each group of each sample.
template <class T>
__global__ void group_norm(const GroupNormLaunch a) {
  const int64_t plane = a.x.sizes[2] * a.x.sizes[3];
  const int64_t channels = a.x.sizes[1] / a.groups;
  const int64_t count = channels * plane;
  const int64_t sample = blockIdx.x / a.groups;
  const int64_t first = blockIdx.x % a.groups * channels;
  const auto at = [&](const View& view, int64_t i) -> T& {
    return pixel<T>(view, sample, first, i);
  };
  const auto x = [&](int64_t i) { return static_cast<float>(at(a.x, i)); };
  const auto of_channel = [&](const View& view, int64_t i) {
    return row_at<T>(view).get(first + i / plane);
  };

  const float mean = sum_over(count, x) / static_cast<float>(count);
  const float squares = sum_over(count, [&](int64_t i) { return (x(i) - mean) * (x(i) - mean); });
  const Moments moments{mean, rsqrtf(squares / static_cast<float>(count) + a.eps)};
  const auto n = [&](int64_t i) { return moments.standardise(x(i)); };
  if (a.dy.data == nullptr) {
    return for_each(count, [&](int64_t i) {
      at(a.result, i) = n(i) * of_channel(a.weight, i) + of_channel(a.bias, i);
    });
  }
  const auto dy = [&](int64_t i) { return static_cast<float>(at(a.dy, i)); };
  standardise_backward(
      count, moments.rstd, n, [&](int64_t i) { return dy(i) * of_channel(a.weight, i); },
      [&](int64_t i, float dx) {
        at(a.result, i) = dx;
        a.products[blockIdx.x * count + i] = dy(i) * n(i);
      });
}

// A block for each channel.
template <class T>
__global__ void group_norm_parameters(const GroupNormLaunch a) {
  const int64_t plane = a.x.sizes[2] * a.x.sizes[3];
  const float dweight = sum_over(a.x.sizes[0] * plane, [&](int64_t i) {
    return a.products[(i / plane * a.x.sizes[1] + blockIdx.x) * plane + i % plane];
  });
  const float dbias = sum_over(a.x.sizes[0] * plane, [&](int64_t i) {
    return static_cast<float>(pixel<T>(a.dy, i / plane, blockIdx.x, i % plane));
  });
  if (threadIdx.x != 0) return;
  row_at<T>(a.dweight).set(blockIdx.x, dweight);
  row_at<T>(a.dbias).set(blockIdx.x, dbias);
}

template <class T>
void enqueue(const GroupNormLaunch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  const int64_t plane = a.x.sizes[2] * a.x.sizes[3];
  group_norm<T>
      <<<a.x.sizes[0] * a.groups, threads_for(a.x.sizes[1] / a.groups * plane), 0, stream>>>(a);
  if (a.dy.data != nullptr)
    group_norm_parameters<T><<<a.x.sizes[1], threads_for(a.x.sizes[0] * plane), 0, stream>>>(a);
}

template void launch_with<NoSteps>(const GroupNormLaunch&, void*);

}  // namespace kernels
