// Instantiates the kernels of the causal convolution.
#include "kernels/causal_conv/causal_conv.cuh"

namespace kernels {

template void launch_with<ConvSteps>(const ConvLaunch&, void*);

}  // namespace kernels
