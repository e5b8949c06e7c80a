// The kernels of the write to a paged cache.
#include "kernels/common/device.cuh"
#include "kernels/paged_write/launch.h"

namespace kernels {

// A block for each token.
template <class T>
__global__ void paged_write(const PagedWriteLaunch a) {
  const int64_t slot = row_at<int64_t>(a.slots)[blockIdx.x];
  if (slot < 0) return;
  const int64_t width = a.k.sizes[3];
  for_each(a.k.sizes[2] * width, [&](int64_t i) {
    const RowIndex from{0, blockIdx.x, i / width};
    const RowIndex to{slot / a.k_cache.sizes[2], i / width, slot % a.k_cache.sizes[2]};
    row_at<T>(a.k_cache, to)[i % width] = row_at<T>(a.k, from)[i % width];
    row_at<T>(a.v_cache, to)[i % width] = row_at<T>(a.v, from)[i % width];
  });
}

template <class T>
void enqueue(const PagedWriteLaunch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (a.k.sizes[1] > 0)
    paged_write<T><<<a.k.sizes[1], threads_for(a.k.sizes[2] * a.k.sizes[3]), 0, stream>>>(a);
}

template void launch_with<NoSteps>(const PagedWriteLaunch&, void*);

}  // namespace kernels
