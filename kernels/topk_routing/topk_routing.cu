// Instantiates the kernels of top-k routing.
#include "kernels/topk_routing/topk_routing.cuh"

namespace kernels {

template void launch_with<RoutingSteps>(const RoutingLaunch&, void*);

}  // namespace kernels
