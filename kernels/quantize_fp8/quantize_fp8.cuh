// The kernels of the cast to fp8.
#pragma once

#include <cuda_fp8.h>
#include "kernels/common/device.cuh"
#include "kernels/quantize_fp8/launch.h"

namespace kernels {

struct Fp8Steps {
  __device__ static bool is_inside(const View& view, int64_t row, int64_t column) {
    return row < view.sizes[2] && column < view.sizes[3];
  }
};

constexpr int kCastTile = 16;

// A block for each tile, which it turns round in shared memory.
template <class T, class Steps>
__global__ void quantize_fp8(const Fp8Launch a, int64_t tiles_across) {
  __shared__ uint8_t tile[kCastTile][kCastTile + 1];
  const int64_t top = blockIdx.x / tiles_across * kCastTile;
  const int64_t left = blockIdx.x % tiles_across * kCastTile;
  for_each(kCastTile * kCastTile, [&](int64_t i) {
    const int64_t row = top + i / kCastTile;
    const int64_t column = left + i % kCastTile;
    if (!Fp8Steps::is_inside(a.x, row, column)) return;
    const float value = row_at<T>(a.x, {0, 0, row}).get(column) * *a.scale;
    tile[i / kCastTile][i % kCastTile] = row_at<uint8_t>(a.y, {0, 0, row})[column] =
        __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
  });
  __syncthreads();
  for_each(kCastTile * kCastTile, [&](int64_t i) {
    const int64_t row = left + i / kCastTile;
    const int64_t column = top + i % kCastTile;
    if (Steps::is_inside(a.transposed, row, column))
      row_at<uint8_t>(a.transposed, {0, 0, row})[column] = tile[i % kCastTile][i / kCastTile];
  });
}

template <class Steps, class T>
void enqueue(const Fp8Launch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  const int64_t across = ceil_div(a.x.sizes[3], kCastTile);
  const int64_t tiles = across * ceil_div(a.x.sizes[2], kCastTile);
  if (tiles > 0) quantize_fp8<T, Steps><<<tiles, 2 * kWarp, 0, stream>>>(a, across);
}

}  // namespace kernels
