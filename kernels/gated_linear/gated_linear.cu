// The kernels of the gated half of an MLP.
#include "kernels/common/device.cuh"
#include "kernels/gated_linear/launch.h"

namespace kernels {

// A warp for each element of y.
template <class T>
__device__ float projection(const View& x, const View& weight) {
  const Row<T> token = row_at<T>(x, {0, 0, blockIdx.x / weight.sizes[2]});
  const Row<T> feature = row_at<T>(weight, {0, 0, blockIdx.x % weight.sizes[2]});
  return sum_over<warp_sum>(x.sizes[3], [&](int64_t i) { return token.get(i) * feature.get(i); });
}

template <class T>
__global__ void project_gate(const GatedLinearLaunch a) {
  const float gate = projection<T>(a.x, a.gate);
  if (threadIdx.x == 0) a.gates[blockIdx.x] = gate * sigmoid(gate);
}

template <class T>
__global__ void project_up(const GatedLinearLaunch a) {
  const float up = projection<T>(a.x, a.up);
  if (threadIdx.x == 0)
    row_at<T>(a.y, {0, 0, blockIdx.x / a.y.sizes[3]})
        .set(blockIdx.x % a.y.sizes[3], a.gates[blockIdx.x] * up);
}

template <class T>
void enqueue(const GatedLinearLaunch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  const int64_t count = a.y.sizes[2] * a.y.sizes[3];
  if (count == 0) return;
  project_gate<T><<<count, kWarp, 0, stream>>>(a);
  project_up<T><<<count, kWarp, 0, stream>>>(a);
}

template void launch_with<NoSteps>(const GatedLinearLaunch&, void*);

}  // namespace kernels
