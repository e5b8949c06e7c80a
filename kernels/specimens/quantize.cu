// The device side of the quantisation specimens.
#include "kernels/nvfp4_gemm/tile_scales.cuh"
#include "kernels/quantize_fp8/quantize_fp8.cuh"

namespace kernels {

// The transposed store is masked as if it were not transposed.
struct SwappedMask : Fp8Steps {
  __device__ static bool is_inside(const View& view, int64_t row, int64_t column) {
    return Fp8Steps::is_inside(view, column, row);
  }
};

// Only real scales are written, and the product also reads those beyond a row's end.
struct UnwrittenPadding : Nvfp4Steps {
  static constexpr bool kFillsPadding = false;
};

// The scales are written a row after another, for a reader that takes them as tiled.
struct LinearScales : Nvfp4Steps {
  __device__ static int64_t place(int64_t row, int64_t scale, int64_t steps) {
    return row * steps * kNvfp4StepScales + scale;
  }
};

template void launch_with<SwappedMask>(const Fp8Launch&, void*);
template void launch_with<UnwrittenPadding>(const Nvfp4Launch&, void*);
template void launch_with<LinearScales>(const Nvfp4Launch&, void*);

}  // namespace kernels
