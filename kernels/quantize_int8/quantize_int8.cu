// The kernels of quantisation to int8.
#include "kernels/common/device.cuh"
#include "kernels/quantize_int8/launch.h"

namespace kernels {

// A block for each row.
template <class T>
__global__ void quantize_int8(const Int8Launch a) {
  const RowIndex at = row_index(a.x, blockIdx.x);
  const Row<T> x = row_at<T>(a.x, at);
  const float scale =
      fmaxf(max_over(a.x.sizes[3], [&](int64_t i) { return fabsf(x.get(i)); }), 1e-30F) / 127;
  if (threadIdx.x == 0) a.scales[blockIdx.x] = scale;
  for_each(a.x.sizes[3], [&](int64_t i) {
    row_at<int8_t>(a.codes, at)[i] = static_cast<int8_t>(__float2int_rn(x.get(i) / scale));
  });
}

template <class T>
void enqueue(const Int8Launch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.x) > 0)
    quantize_int8<T><<<row_count(a.x), threads_for(a.x.sizes[3]), 0, stream>>>(a);
}

template void launch_with<NoSteps>(const Int8Launch&, void*);

}  // namespace kernels
