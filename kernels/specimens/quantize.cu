// The device side of the quantisation specimens.
#include "kernels/quantize_fp8/quantize_fp8.cuh"

namespace kernels {

// The transposed store is masked as if it were not transposed.
struct SwappedMask : Fp8Steps {
  __device__ static bool is_inside(const View& view, int64_t row, int64_t column) {
    return Fp8Steps::is_inside(view, column, row);
  }
};

template void launch_with<SwappedMask>(const Fp8Launch&, void*);

}  // namespace kernels
