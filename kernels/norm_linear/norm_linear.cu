// The normalised row never reaches memory: each dot product applies the gain as it reads x.
#include "kernels/common/column_sum.cuh"
#include "kernels/norm_linear/launch.h"

namespace kernels {
namespace {

constexpr int kOutputsPerBlock = 256;

// A block for each row and run of outputs; a warp for one output at a time.
template <class T, int N>
__global__ void norm_linear_forward(const NormLinearForward a, int64_t runs) {
  const int64_t row = blockIdx.x / runs;
  const int64_t first = (blockIdx.x - row * runs) * kOutputsPerBlock;
  const int64_t width = a.x.sizes[3];
  const RowIndex at = row_index(a.x, row);
  const Row<T> x = row_at<T>(a.x, at);
  const Row<T> gain = row_at<T>(a.gain);

  float squares = 0;
  for (int64_t column = threadIdx.x * N; column < width; column += blockDim.x * N) {
    const auto values = x.template load<N>(column);
    for (int i = 0; i < N; ++i) squares += values[i] * values[i];
  }
  const float rstd = rsqrtf(block_sum(squares) / static_cast<float>(width) + a.eps);
  if (threadIdx.x == 0 && first == 0) a.rstd[row] = rstd;

  const unsigned lane = threadIdx.x % kWarp;
  const float scale = row_at<T>(a.scale).get(0);
  const int64_t last = min(first + kOutputsPerBlock, a.y.sizes[3]);
  for (int64_t out = first + threadIdx.x / kWarp; out < last; out += blockDim.x / kWarp) {
    const Row<int8_t> weight = row_at<int8_t>(a.weight, {0, 0, out});
    float dot = 0;
    for (int64_t column = lane * N; column < width; column += kWarp * N) {
      const auto values = x.template load<N>(column);
      const auto gains = gain.template load<N>(column);
      const auto signs = weight.template load<N>(column);
      for (int i = 0; i < N; ++i) dot += values[i] * rstd * gains[i] * signs[i];
    }
    dot = warp_sum(dot) * scale;
    if (lane != 0) continue;
    row_at<T>(a.y, at).set(out, a.bias.data != nullptr ? dot + row_at<T>(a.bias).get(out) : dot);
  }
}

// A block for each row; a thread for each vector of input features.
template <class T, int N>
__global__ void norm_linear_backward(const NormLinearBackward a) {
  const RowIndex at = row_index(a.x, blockIdx.x);
  const Row<T> dy = row_at<T>(a.dy, at);
  const float scale = row_at<T>(a.scale).get(0);
  const float rstd = a.rstd[blockIdx.x];

  float dscale = 0;
  for (int64_t column = threadIdx.x * N; column < a.x.sizes[3]; column += blockDim.x * N) {
    Pack<float, N> sums{};
    for (int64_t out = 0; out < a.dy.sizes[3]; ++out) {
      const float upstream = dy.get(out);
      const auto signs = row_at<int8_t>(a.weight, {0, 0, out}).template load<N>(column);
      for (int i = 0; i < N; ++i) sums[i] += upstream * signs[i];
    }
    const auto values = row_at<T>(a.x, at).template load<N>(column);
    const auto gains = row_at<T>(a.gain).template load<N>(column);
    for (int i = 0; i < N; ++i) {
      dscale += sums[i] * (values[i] * rstd * gains[i]);
      sums[i] *= scale;
    }
    row_at<float>(a.dnormed, at).store(column, sums);
  }
  dscale = block_sum(dscale);
  if (threadIdx.x == 0) atomicAdd(a.dscale, dscale);
}

}  // namespace

void launch(const NormLinearForward& a, void* stream) {
  if (row_count(a.x) == 0) return;
  const int64_t runs = ceil_div(a.y.sizes[3], kOutputsPerBlock);
  with_element_and_width(a.element, are_vectorisable(a.x, a.gain, a.weight),
                         [&](auto value, auto width) {
                           norm_linear_forward<decltype(value), decltype(width)::value>
                               <<<row_count(a.x) * runs, threads_for(a.y.sizes[3] * 8), 0,
                                  static_cast<cudaStream_t>(stream)>>>(a, runs);
                         });
}

void launch(const NormLinearBackward& a, void* stream) {
  with_element_and_width(
      a.element, are_vectorisable(a.x, a.gain, a.weight), [&](auto value, auto width) {
        using T = decltype(value);
        constexpr int n = decltype(width)::value;
        auto* const on = static_cast<cudaStream_t>(stream);
        if (row_count(a.x) > 0)
          norm_linear_backward<T, n><<<row_count(a.x), threads_for(a.x.sizes[3] / n), 0, on>>>(a);
        if (a.dbias.data != nullptr) launch_column_sum<T, T>(a.dy, a.dbias, on);
      });
}

}  // namespace kernels
