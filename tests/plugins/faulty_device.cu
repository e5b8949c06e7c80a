#include "tests/plugins/faulty_device.h"

namespace {

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void double_rows(Fault fault, kernels::View x, kernels::View y) {
  const int64_t width = x.sizes[3];
  int64_t offset = blockIdx.x * (fault == Fault::ignores_strides ? width : x.strides[2]);
  if (fault == Fault::narrow_offsets) offset = static_cast<int32_t>(offset);
  const float* from = static_cast<const float*>(x.data) + offset;
  float* to = static_cast<float*>(y.data) + blockIdx.x * width;

  if (fault == Fault::misaligned && width == 4 && x.strides[3] == 1) {
    const float4 v = *reinterpret_cast<const float4*>(from);
    if (threadIdx.x == 0) *reinterpret_cast<float4*>(to) = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
    return;
  }
  const int64_t end = fault == Fault::skips_last && width > 1 ? width / 2 * 2 : width;
  for (int64_t i = threadIdx.x; i < end; i += blockDim.x) to[i] = 2 * from[i * x.strides[3]];
  if (threadIdx.x != 0) return;
  if (fault == Fault::writes_past_end && blockIdx.x == gridDim.x - 1) to[width] = 1;
  if (width < 3) return;
  if (fault == Fault::recurses && fibonacci(static_cast<int>(width % 8)) < 0) to[0] = 0;
  if (fault == Fault::writes_far_away) to[int64_t{1} << 40] = 1;
  if (fault == Fault::traps) __trap();
  while (fault == Fault::loops) *static_cast<volatile float*>(to) = 1;
}

}  // namespace

void launch_double(Fault fault, const kernels::View& x, const kernels::View& y, void* stream) {
  double_rows<<<x.sizes[2], 32, 0, static_cast<cudaStream_t>(stream)>>>(fault, x, y);
}

bool take_launch_error() { return cudaGetLastError() != cudaSuccess; }
