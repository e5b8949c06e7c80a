// The kernels of top-k routing.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/topk_routing/launch.h"

namespace kernels {

struct RoutingSteps {
  __device__ static float rank_by(float score) { return isnan(score) ? -INFINITY : score; }
};

struct Candidate {
  float score;
  int expert;
  __device__ bool beats(Candidate other) const {
    return score > other.score || (score == other.score && expert < other.expert);
  }
};

// A warp for each token. Each round takes the best of those that the last round's choice beats.
template <class T, class Steps>
__global__ void topk_routing(const RoutingLaunch a) {
  const RowIndex at{0, 0, blockIdx.x};
  const int experts = static_cast<int>(a.scores.sizes[3]);
  Candidate last{INFINITY, -1};
  for (int64_t round = 0; round < a.gates.sizes[3]; ++round) {
    Candidate best{-INFINITY, experts - 1};
    for_each(experts, [&](int64_t i) {
      const Candidate next{Steps::rank_by(row_at<T>(a.scores, at).get(i)), static_cast<int>(i)};
      if (last.beats(next) && next.beats(best)) best = next;
    });
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      const Candidate other{__shfl_xor_sync(kAllLanes, best.score, distance),
                            __shfl_xor_sync(kAllLanes, best.expert, distance)};
      if (other.beats(best)) best = other;
    }
    last = best;
    if (threadIdx.x != 0) continue;
    row_at<float>(a.gates, at)[round] = sigmoid(best.score);
    row_at<int64_t>(a.experts, at)[round] = best.expert;
  }
}

template <class Steps, class T>
void enqueue(const RoutingLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.scores) > 0) topk_routing<T, Steps><<<row_count(a.scores), kWarp, 0, stream>>>(a);
}

}  // namespace kernels
