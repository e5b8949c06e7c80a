// Sums each row of a float matrix, a warp to a row.
#include <cstdint>

__global__ void row_sum_kernel(const float* x, float* sums, int64_t width, int64_t row_stride,
                               int64_t column_stride) {
  float sum = 0;
  for (int64_t column = threadIdx.x; column < width; column += warpSize) {
    sum += x[blockIdx.x * row_stride + column * column_stride];
  }
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

void launch_row_sum(const float* x, float* sums, const int64_t* sizes, const int64_t* strides,
                    cudaStream_t stream) {
  row_sum_kernel<<<sizes[0], 32, 0, stream>>>(x, sums, sizes[1], strides[0], strides[1]);
}
