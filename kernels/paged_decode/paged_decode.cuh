// The kernels of decoding from a paged cache.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/paged_decode/launch.h"

namespace kernels {

struct PagedDecodeSteps {
  // A page is read in full, though its last slots may be unused.
  __device__ static float share(float weight, float value, bool used) {
    return used ? weight * value : 0;
  }
};

template <class T>
__device__ void merge_splits(const PagedDecodeLaunch& a, const RowIndex& at,
                             const volatile float* splits) {
  const int64_t width = a.q.sizes[3];
  const auto split = [&](int i) { return splits + i * (width + 2); };
  float largest = -INFINITY;
  for (int i = 0; i < kDecodeSplits; ++i) largest = fmaxf(largest, split(i)[width]);
  for_each(width, [&](int64_t column) {
    float sum = 0;
    float denominator = 0;
    for (int i = 0; i < kDecodeSplits; ++i) {
      const float weight = expf(split(i)[width] - largest);
      sum += weight * split(i)[column];
      denominator += weight * split(i)[width + 1];
    }
    row_at<T>(a.out, at).set(column, sum / denominator);
  });
}

// A block for each split of each head, and a thread for each feature.
template <class T, class Steps>
__global__ void paged_decode(const PagedDecodeLaunch a) {
  const int64_t width = a.q.sizes[3];
  const int64_t page_size = a.k_cache.sizes[2];
  const int64_t head = blockIdx.x / kDecodeSplits;
  const RowIndex at = row_index(a.q, head);
  const int64_t key_head = at.inner / (a.q.sizes[2] / a.k_cache.sizes[1]);
  const int64_t length = row_at<int32_t>(a.lengths)[at.middle];
  const auto feature = [&](const View& view, RowIndex row) {
    return threadIdx.x < width ? row_at<T>(view, row).get(threadIdx.x) : 0;
  };
  const float query = feature(a.q, at);

  float largest = -INFINITY;
  float denominator = 0;
  float sum = 0;
  for (int64_t entry = blockIdx.x % kDecodeSplits; entry * page_size < length;
       entry += kDecodeSplits) {
    const int64_t page = row_at<int32_t>(a.table, {0, 0, at.middle})[entry];
    for (int64_t slot = 0; slot < page_size; ++slot) {
      const bool used = entry * page_size + slot < length;
      const float product = block_sum(query * feature(a.k_cache, {page, key_head, slot}));
      const float score = used ? product * rsqrtf(static_cast<float>(width)) : -INFINITY;
      const float correction = expf(largest - fmaxf(largest, score));
      largest = fmaxf(largest, score);
      const float weight = expf(score - largest);
      denominator = denominator * correction + weight;
      sum =
          sum * correction + Steps::share(weight, feature(a.v_cache, {page, key_head, slot}), used);
    }
  }

  float* partial = a.partial + blockIdx.x * (width + 2);
  if (threadIdx.x < width) partial[threadIdx.x] = sum;
  if (threadIdx.x == 0) {
    partial[width] = largest;
    partial[width + 1] = denominator;
  }
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(threadIdx.x == 0 && atomicAdd(&a.arrived[head], 1) == kDecodeSplits - 1) ==
      0)
    return;
  __threadfence();
  merge_splits<T>(a, at, a.partial + head * kDecodeSplits * (width + 2));
  if (threadIdx.x == 0) a.arrived[head] = 0;
}

template <class Steps, class T>
void enqueue(const PagedDecodeLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.q) > 0)
    paged_decode<T, Steps>
        <<<row_count(a.q) * kDecodeSplits, threads_for(a.q.sizes[3]), 0, stream>>>(a);
}

}  // namespace kernels
