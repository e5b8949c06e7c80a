// Instantiates the kernels of decoding from a paged cache.
#include "kernels/paged_decode/paged_decode.cuh"

namespace kernels {

template void launch_with<PagedDecodeSteps>(const PagedDecodeLaunch&, void*);

}  // namespace kernels
