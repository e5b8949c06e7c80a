// Puts NVFP4's scales in the order that the product reads, and then launches that.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/nvfp4_gemm/launch.h"

namespace kernels {

constexpr int kTiledBytes = kNvfp4Rows * 4;  // four scales of each row

// Within a tile, 32 rows have 16 bytes each, which also hold the rows 32, 64 and 96 further on.
__host__ __device__ inline int64_t tiled_place(int64_t row, int64_t scale, int64_t steps) {
  const int64_t tile = row / kNvfp4Rows * steps * (kNvfp4StepScales / 4) + scale / 4;
  return tile * kTiledBytes + row % 32 * 16 + row % kNvfp4Rows / 32 * 4 + scale % 4;
}

struct Nvfp4Steps {
  static constexpr bool kFillsPadding = true;
  __device__ static int64_t place(int64_t row, int64_t scale, int64_t steps) {
    return tiled_place(row, scale, steps);
  }
};

// A block takes one step of one tile of rows.
template <class Steps>
__global__ void tile_scales(Nvfp4Matrix matrix, int64_t scales, int64_t steps) {
  const int64_t row = blockIdx.x / steps * kNvfp4Rows + threadIdx.x;
  for (int i = 0; i < kNvfp4StepScales; ++i) {
    const int64_t scale = blockIdx.x % steps * kNvfp4StepScales + i;
    const bool is_inside = row < matrix.rows && scale < scales;
    if (is_inside || Steps::kFillsPadding)
      matrix.tiled[Steps::place(row, scale, steps)] =
          is_inside ? matrix.scales[row * scales + scale] : 0;
  }
}

void multiply_tiled(const Nvfp4Launch& p, cudaStream_t stream);

template <class Steps, class T>
void enqueue(const Nvfp4Launch& p, Steps, T, cudaStream_t stream) {
  for (const Nvfp4Matrix& matrix : {p.a, p.b})
    tile_scales<Steps><<<ceil_div(matrix.rows, kNvfp4Rows) * p.steps, kNvfp4Rows, 0, stream>>>(
        matrix, p.scales, p.steps);
  multiply_tiled(p, stream);
}

}  // namespace kernels
