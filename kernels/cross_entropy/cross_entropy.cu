// The kernels of cross entropy, alone and behind a linear layer.
#include "kernels/common/device.cuh"
#include "kernels/cross_entropy/launch.h"

namespace kernels {

// A block for each row.
template <class T>
__global__ void cross_entropy(const CrossEntropyLaunch a) {
  const int64_t width = a.logits.sizes[3];
  const Row<T> logits = row_at<T>(a.logits, {0, 0, blockIdx.x});
  const int64_t label = row_at<int64_t>(a.labels)[blockIdx.x];
  const float largest = max_over(width, [&](int64_t i) { return logits.get(i); });
  const float sum = sum_over(width, [&](int64_t i) { return expf(logits.get(i) - largest); });
  if (label < 0 && threadIdx.x == 0) a.losses[blockIdx.x] = 0;
  for_each(width, [&](int64_t i) {
    const float score = logits.get(i) - largest;
    if (i == label) a.losses[blockIdx.x] = logf(sum) - score;
    const float gradient = label < 0 ? 0 : expf(score) / sum - (i == label ? 1 : 0);
    if (a.gradient.element_bytes == 4)
      row_at<float>(a.gradient, {0, 0, blockIdx.x}).set(i, gradient);
    if (a.gradient.element_bytes == 2) row_at<T>(a.gradient, {0, 0, blockIdx.x}).set(i, gradient);
  });
}

template <class T>
void enqueue(const CrossEntropyLaunch& a, NoSteps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.logits) > 0)
    cross_entropy<T><<<row_count(a.logits), threads_for(a.logits.sizes[3]), 0, stream>>>(a);
}

template void launch_with<NoSteps>(const CrossEntropyLaunch&, void*);

}  // namespace kernels
