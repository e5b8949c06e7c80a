// Instantiates the kernels of masked softmax.
#include "kernels/masked_softmax/masked_softmax.cuh"

namespace kernels {

template void launch_with<SoftmaxSteps>(const SoftmaxLaunch&, void*);

}  // namespace kernels
