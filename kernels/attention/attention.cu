// Instantiates the scalar kernels of attention.
#include "kernels/attention/backward.cuh"
#include "kernels/attention/forward.cuh"

namespace kernels {

template void launch_with<AttentionSteps>(const AttentionForward&, void*);
template void launch_with<AttentionSteps>(const AttentionBackward&, void*);

}  // namespace kernels
