// Instantiates the kernels of the cast to fp8.
#include "kernels/quantize_fp8/quantize_fp8.cuh"

namespace kernels {

template void launch_with<Fp8Steps>(const Fp8Launch&, void*);

}  // namespace kernels
