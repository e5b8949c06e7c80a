// Building blocks of device code: vector loads and stores, reductions and dispatch.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "kernels/common/views.h"

namespace kernels {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T values[N];
  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }
};

// One row of a tensor. With N > 1 the row must be vectorisable.
template <class T>
struct Row {
  T* data;
  int64_t step;

  template <int N>
  __device__ Pack<float, N> load(int64_t column) const {
    const auto stored =
        *reinterpret_cast<const Pack<T, N>*>(data + (N == 1 ? column * step : column));
    Pack<float, N> result;
    for (int i = 0; i < N; ++i) result[i] = static_cast<float>(stored[i]);
    return result;
  }

  template <int N>
  __device__ void store(int64_t column, const Pack<float, N>& values) const {
    Pack<T, N> stored;
    for (int i = 0; i < N; ++i) stored[i] = static_cast<T>(values[i]);
    *reinterpret_cast<Pack<T, N>*>(data + (N == 1 ? column * step : column)) = stored;
  }

  __device__ float get(int64_t column) const { return load<1>(column)[0]; }
  __device__ T& operator[](int64_t column) const { return data[column * step]; }
  __device__ void set(int64_t column, float value) const { store<1>(column, {value}); }
};

struct RowIndex {
  int64_t outer = 0;
  int64_t middle = 0;
  int64_t inner = 0;
};

// The position of the `row`-th row among a view's three leading dimensions.
__device__ inline RowIndex row_index(const View& view, int64_t row) {
  if (row < view.sizes[2]) return {0, 0, row};
  const int64_t plane = row / view.sizes[2];
  const int64_t outer = plane / view.sizes[1];
  return {outer, plane - outer * view.sizes[1], row - plane * view.sizes[2]};
}

template <class T>
__device__ Row<T> row_at(const View& view, RowIndex at = {}) {
  return {static_cast<T*>(view.data) + at.outer * view.strides[0] + at.middle * view.strides[1] +
              at.inner * view.strides[2],
          view.strides[3]};
}

template <class T>
__device__ Row<T> nth_row(const View& view, int64_t row) {
  return row_at<T>(view, row_index(view, row));
}

__device__ inline float warp_sum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// Every thread of the block calls it, and gets the result. The block is a multiple of a warp.
template <float (*InWarp)(float)>
__device__ float block_reduce(float value, float neutral) {
  __shared__ float partial[kWarp];
  value = InWarp(value);
  if (blockDim.x == kWarp) return value;
  const unsigned lane = threadIdx.x % kWarp;
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  return InWarp(lane < blockDim.x / kWarp ? partial[lane] : neutral);
}

__device__ inline float block_sum(float value) { return block_reduce<warp_sum>(value, 0); }
__device__ inline float block_max(float value) { return block_reduce<warp_max>(value, -INFINITY); }

// Calls `visit` for each index below `count`, spread over the block's threads.
template <class F>
__device__ void for_each(int64_t count, F visit) {
#pragma unroll 1
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) visit(i);
}

// A block of one warp can name warp_sum.
template <float (*Total)(float) = block_sum, class F>
__device__ float sum_over(int64_t count, F term) {
  float sum = 0;
  for_each(count, [&](int64_t i) { sum += term(i); });
  return Total(sum);
}

template <class F>
__device__ float max_over(int64_t count, F term) {
  float largest = -INFINITY;
  for_each(count, [&](int64_t i) { largest = fmaxf(largest, term(i)); });
  return block_max(largest);
}

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Whole warps, enough for `items` but no more than 256 threads.
inline unsigned threads_for(int64_t items) {
  return static_cast<unsigned>(std::clamp<int64_t>(ceil_div(items, kWarp), 1, 8) * kWarp);
}

inline void check_launch() {
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(error));
}

// Calls `launch` with a value of the element's type.
template <class F>
void with_element(Element element, F launch) {
  if (element == Element::float32) launch(float{});
  if (element == Element::float16) launch(__half{});
  if (element == Element::bfloat16) launch(__nv_bfloat16{});
  check_launch();
}

// Each operation has an `enqueue` for its arguments.
template <class Steps, class Arguments>
void launch_with(const Arguments& arguments, void* stream) {
  with_element(arguments.element, [&](auto value) {
    enqueue(arguments, Steps{}, value, static_cast<cudaStream_t>(stream));
  });
}

// The same, and with the vector width as an integral constant.
template <class F>
void with_element_and_width(Element element, bool vectorisable, F launch) {
  with_element(element, [&](auto value) {
    if (vectorisable) {
      launch(value, std::integral_constant<int, kVectorWidth>{});
    } else {
      launch(value, std::integral_constant<int, 1>{});
    }
  });
}

}  // namespace kernels
