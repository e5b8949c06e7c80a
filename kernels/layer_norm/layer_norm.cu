// Instantiates the kernels of LayerNorm.
#include "kernels/layer_norm/layer_norm.cuh"

namespace kernels {

template void launch_with<LayerNormSteps>(const LayerNormLaunch&, void*);

}  // namespace kernels
