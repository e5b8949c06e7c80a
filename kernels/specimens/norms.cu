// The device side of the norm specimens.
#include "kernels/layer_norm/layer_norm.cuh"
#include "kernels/rms_norm/launch.h"

namespace kernels {

// A padding lane loads zero, and then has the mean taken from it like any other.
struct PaddedVariance : LayerNormSteps {
  __device__ static float padding_deviation(float mean) { return -mean; }
};

// A grid has at most 65,535 blocks along y.
struct RowsOnGridY : LayerNormSteps {
  static dim3 grid(int64_t rows) { return {1, static_cast<unsigned>(rows)}; }
  __device__ static int64_t row() { return blockIdx.y; }
};

// A thread for each column, which keeps its sum in bfloat16.
struct Bfloat16RowSum {};

__global__ void rms_norm_narrow_dweight(const RmsNormBackward a, int64_t rows) {
  using T = __nv_bfloat16;
  T sum = 0;
  for (int64_t row = 0; row < rows; ++row)
    sum = static_cast<float>(sum) + nth_row<T>(a.dy, row).get(threadIdx.x) *
                                        nth_row<T>(a.h, row).get(threadIdx.x) * a.rstd[row];
  if (a.dweight.element_bytes == 4) {
    row_at<float>(a.dweight)[threadIdx.x] = sum;
  } else {
    row_at<T>(a.dweight)[threadIdx.x] = sum;
  }
}

template <>
void launch_with<Bfloat16RowSum>(const RmsNormBackward& a, void* stream) {
  rms_norm_narrow_dweight<<<1, a.h.sizes[3], 0, static_cast<cudaStream_t>(stream)>>>(
      a, row_count(a.h));
}

template void launch_with<PaddedVariance>(const LayerNormLaunch&, void*);
template void launch_with<RowsOnGridY>(const LayerNormLaunch&, void*);

}  // namespace kernels
