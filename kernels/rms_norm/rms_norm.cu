// RMSNorm. With n = h * rstd and g = dy * weight:
//   dx = rstd * (g - n * mean(g * n)) + dh        dweight = the sum of dy * n over rows
#include "kernels/common/column_sum.cuh"
#include "kernels/rms_norm/launch.h"

namespace kernels {
namespace {

// A block for each row.
template <class T, class Weight, int N>
__global__ void rms_norm_forward(const RmsNormForward a) {
  const RowIndex at = row_index(a.x, blockIdx.x);
  const int64_t width = a.x.sizes[3];
  const bool adds = a.residual.data != nullptr;
  const Row<T> x = row_at<T>(a.x, at);
  const Row<T> h = row_at<T>(a.h, at);

  float squares = 0;
  for (int64_t column = threadIdx.x * N; column < width; column += blockDim.x * N) {
    auto values = x.template load<N>(column);
    if (adds) {
      const auto residual = row_at<T>(a.residual, at).template load<N>(column);
      for (int i = 0; i < N; ++i)
        values[i] = static_cast<float>(static_cast<T>(values[i] + residual[i]));
      h.store(column, values);
    }
    for (int i = 0; i < N; ++i) squares += values[i] * values[i];
  }
  const float rstd = rsqrtf(block_sum(squares) / static_cast<float>(width) + a.eps);
  if (threadIdx.x == 0) a.rstd[blockIdx.x] = rstd;

  const Row<T> y = row_at<T>(a.y, at);
  for (int64_t column = threadIdx.x * N; column < width; column += blockDim.x * N) {
    auto values = h.template load<N>(column);
    const auto weight = row_at<Weight>(a.weight).template load<N>(column);
    for (int i = 0; i < N; ++i) values[i] = values[i] * rstd * weight[i];
    y.store(column, values);
  }
}

// Each block walks many rows, and keeps its share of dweight in its own row of `partial`.
template <class T, class Weight, class Upstream, int N>
__global__ void rms_norm_backward(const RmsNormBackward a, int64_t rows) {
  const int64_t width = a.h.sizes[3];
  const Row<Weight> weight = row_at<Weight>(a.weight);
  const Row<float> partial = row_at<float>(a.partial, {0, 0, blockIdx.x});
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const RowIndex at = row_index(a.h, row);
    const Row<T> h = row_at<T>(a.h, at);
    const Row<Upstream> dy = row_at<Upstream>(a.dy, at);
    const float rstd = a.rstd[row];

    float dot = 0;
    for (int64_t column = threadIdx.x * N; column < width; column += blockDim.x * N) {
      const auto values = h.template load<N>(column);
      const auto upstream = dy.template load<N>(column);
      const auto gain = weight.template load<N>(column);
      for (int i = 0; i < N; ++i) dot += upstream[i] * gain[i] * (values[i] * rstd);
    }
    const float mean = block_sum(dot) / static_cast<float>(width);

    for (int64_t column = threadIdx.x * N; column < width; column += blockDim.x * N) {
      const auto values = h.template load<N>(column);
      const auto upstream = dy.template load<N>(column);
      const auto gain = weight.template load<N>(column);
      auto dx =
          a.dh.data != nullptr ? row_at<T>(a.dh, at).template load<N>(column) : Pack<float, N>{};
      auto dweight = row != blockIdx.x ? partial.template load<N>(column) : Pack<float, N>{};
      for (int i = 0; i < N; ++i) {
        const float normalised = values[i] * rstd;
        dx[i] += rstd * (upstream[i] * gain[i] - normalised * mean);
        dweight[i] += upstream[i] * normalised;
      }
      row_at<T>(a.dx, at).store(column, dx);
      partial.store(column, dweight);
    }
  }
}

template <class T, class Weight, class Upstream, int N>
void launch_backward(const RmsNormBackward& a, cudaStream_t stream) {
  const int64_t blocks = row_count(a.partial);
  if (blocks > 0) {
    rms_norm_backward<T, Weight, Upstream, N>
        <<<blocks, threads_for(a.h.sizes[3] / N), 0, stream>>>(a, row_count(a.h));
  }
  launch_column_sum<float, Weight>(a.partial, a.dweight, stream);
}

}  // namespace

void launch(const RmsNormForward& a, void* stream) {
  if (row_count(a.x) == 0) return;
  with_element_and_width(a.element, a.vectorised, [&](auto value, auto width) {
    using T = decltype(value);
    constexpr int n = decltype(width)::value;
    const auto kernel =
        a.weight.element_bytes == 4 ? rms_norm_forward<T, float, n> : rms_norm_forward<T, T, n>;
    kernel<<<row_count(a.x), threads_for(a.x.sizes[3] / n), 0, static_cast<cudaStream_t>(stream)>>>(
        a);
  });
}

void launch(const RmsNormBackward& a, void* stream) {
  with_element_and_width(a.element, are_vectorisable(a.h, a.weight, a.dy, a.dh, a.dx),
                         [&](auto value, auto width) {
                           using T = decltype(value);
                           constexpr int n = decltype(width)::value;
                           auto run = launch_backward<T, T, T, n>;
                           if (a.weight.element_bytes != a.h.element_bytes)
                             run = launch_backward<T, float, T, n>;
                           if (a.dy.element_bytes != a.h.element_bytes)
                             run = launch_backward<T, T, float, n>;
                           run(a, static_cast<cudaStream_t>(stream));
                         });
}

int64_t rms_norm_backward_blocks(int64_t rows) {
  int device = 0;
  int multiprocessors = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  return std::min<int64_t>(rows, 2 * int64_t{multiprocessors});
}

}  // namespace kernels
