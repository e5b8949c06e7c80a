// sums[c] = the sum of rows[r][c] over r, accumulated in float32.
#pragma once

#include "kernels/common/device.cuh"

namespace kernels {

// A lane takes a column, and the warps share the rows. Each file has a copy of its own, so that no
// operation launches from another's module.
template <class From, class To>
static __global__ void column_sum(View rows, int64_t row_count, View sums) {
  __shared__ float partial[8][kWarp];
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned warps = blockDim.x / kWarp;
  const int64_t column = int64_t{blockIdx.x} * kWarp + lane;
  const bool inside = column < rows.sizes[3];
  float sum = 0;
  for (int64_t row = threadIdx.x / kWarp; inside && row < row_count; row += warps) {
    sum += row_at<From>(rows, row_index(rows, row)).get(column);
  }
  partial[threadIdx.x / kWarp][lane] = sum;
  __syncthreads();
  if (threadIdx.x >= kWarp || !inside) return;
  for (unsigned warp = 1; warp < warps; ++warp) sum += partial[warp][lane];
  row_at<To>(sums).set(column, sum);
}

template <class From, class To>
static void launch_column_sum(const View& rows, const View& sums, cudaStream_t stream) {
  const int64_t count = row_count(rows);
  column_sum<From, To>
      <<<ceil_div(rows.sizes[3], kWarp), threads_for(count * 4), 0, stream>>>(rows, count, sums);
}

}  // namespace kernels
