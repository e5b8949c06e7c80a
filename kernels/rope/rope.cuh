// The RoPE kernel.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/rope/launch.h"

namespace kernels {

struct Head {
  const View& source;
  const View& destination;
  RowIndex at;
};

// Q's heads are numbered first, then K's.
__device__ inline Head head_of(const RopeLaunch& a, int64_t batch, int64_t head, int64_t token) {
  if (head < a.q.sizes[1]) return {a.q, a.q_out, {batch, head, token}};
  return {a.k, a.k_out, {batch, head - a.q.sizes[1], token}};
}

// Rotates N pairs, starting at `pair`. Both ways of pairing read two vectors.
template <class T, int N>
__device__ void rotate_pairs(const RopeLaunch& a, const Head& head, int64_t position,
                             int64_t pair) {
  const int64_t first = a.interleaved ? 2 * pair : pair;
  const int64_t second = a.interleaved ? first + N : first + a.cos.sizes[3];
  const Row<T> source = row_at<T>(head.source, head.at);
  Pack<float, N> both[2] = {source.template load<N>(first), source.template load<N>(second)};
  const auto cos = row_at<float>(a.cos, {0, 0, position}).load<N>(pair);
  const auto sin = row_at<float>(a.sin, {0, 0, position}).load<N>(pair);
  const auto rotate = [&](int i, float& x, float& y) {
    const float sine = a.inverse ? -sin[i] : sin[i];
    const float rotated = x * cos[i] - y * sine;
    y = y * cos[i] + x * sine;
    x = rotated;
  };
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (a.interleaved) {
      rotate(i, both[2 * i / N][2 * i % N], both[(2 * i + 1) / N][(2 * i + 1) % N]);
    } else {
      rotate(i, both[0][i], both[1][i]);
    }
  }
  const Row<T> destination = row_at<T>(head.destination, head.at);
  destination.store(first, both[0]);
  destination.store(second, both[1]);
}

// A block for each token.
template <class T, int N, class Tail>
__global__ void rope(const __grid_constant__ RopeLaunch a) {
  const int64_t batch = blockIdx.x / a.q.sizes[2];
  const int64_t token = blockIdx.x - batch * a.q.sizes[2];
  int64_t position = token;
  if (a.positions.data != nullptr) {
    const Row<int64_t> positions = row_at<int64_t>(a.positions, {0, 0, batch});
    position = positions.data[token * positions.step];
  }
  const int64_t heads = a.q.sizes[1] + a.k.sizes[1];
  const int64_t vectors = a.cos.sizes[3] / N;
  for (int64_t item = threadIdx.x; item < heads * vectors; item += blockDim.x) {
    rotate_pairs<T, N>(a, head_of(a, batch, item / vectors, token), position, item % vectors * N);
  }
  const int64_t rotated = 2 * a.cos.sizes[3];
  const int64_t tail = a.q.sizes[3] - rotated;
  for (int64_t item = threadIdx.x; item < heads * tail; item += blockDim.x) {
    const Head head = head_of(a, batch, item / tail, token);
    const int64_t column = rotated + item % tail;
    row_at<T>(head.destination, head.at)
        .set(column, Tail{}(row_at<T>(head.source, head.at).get(column)));
  }
}

template <class Tail>
void launch_rope(const RopeLaunch& a, void* stream) {
  const int64_t tokens = a.q.sizes[0] * a.q.sizes[2];
  if (tokens == 0) return;
  with_element_and_width(a.element, are_vectorisable(a.q, a.k, a.q_out, a.k_out, a.cos, a.sin),
                         [&](auto value, auto width) {
                           constexpr int n = decltype(width)::value;
                           const unsigned threads =
                               threads_for((a.q.sizes[1] + a.k.sizes[1]) * a.q.sizes[3] / (2 * n));
                           rope<decltype(value), n, Tail>
                               <<<tokens, threads, 0, static_cast<cudaStream_t>(stream)>>>(a);
                         });
}

}  // namespace kernels
