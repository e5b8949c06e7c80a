// The kernels of AdamW.
#include "kernels/adam/launch.h"
#include "kernels/common/device.cuh"

namespace kernels {

template <class T>
__global__ void adam(const AdamLaunch a) {
  const Row<T> param = row_at<T>(a.param);
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < a.param.sizes[3];
       i += int64_t{gridDim.x} * blockDim.x) {
    const float grad = row_at<T>(a.grad).get(i);
    float& m = row_at<float>(a.m)[i];
    float& v = row_at<float>(a.v)[i];
    m = 0.9F * m + 0.1F * grad;
    v = 0.999F * v + 0.001F * grad * grad;
    param.set(i, param.get(i) * a.kept -
                     a.rate * (m / a.m_correction / (sqrtf(v / a.v_correction) + 1e-8F)));
  }
}

template <class T>
void enqueue(const AdamLaunch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  const int64_t count = a.param.sizes[3];
  if (count > 0) adam<T><<<ceil_div(count, 1024), threads_for(count), 0, stream>>>(a);
}

template void launch_with<NoSteps>(const AdamLaunch&, void*);

}  // namespace kernels
