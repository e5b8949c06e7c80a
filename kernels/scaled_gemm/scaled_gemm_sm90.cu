// Instantiates the kernels of the fp8 product.
#include "kernels/scaled_gemm/scaled_gemm.cuh"

namespace kernels {

template void launch_with<ScaledGemmSteps>(const ScaledGemmLaunch&, void*);

}  // namespace kernels
