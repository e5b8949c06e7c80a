// Instantiates the kernels of QK norm with RoPE.
#include "kernels/qk_norm_rope/qk_norm_rope.cuh"

namespace kernels {

template void launch_with<QkNormRopeSteps>(const QkNormRopeLaunch&, void*);

}  // namespace kernels
