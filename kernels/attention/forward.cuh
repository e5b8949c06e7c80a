// Attention's forward pass, with an online softmax: the scores never reach memory.
#pragma once

#include "kernels/attention/tiles.cuh"

namespace kernels {

template <class T, int N, class Steps>
__global__ void attention_forward(const AttentionForward a) {
  const int width = static_cast<int>(a.q.sizes[3]);
  const float scale = rsqrtf(static_cast<float>(width));
  const Place place(a.q);
  const SharedTiles tiles(width);
  const Tile queries = tiles.owned[0];
  const auto [keys, values] = tiles.streamed;
  const int64_t key_head = place.at.middle / (a.q.sizes[1] / a.k.sizes[1]);
  queries.template load<T, N>(a.q, place.first, kOwnedRows);

  Accumulator out;
  float largest = -INFINITY;
  float denominator = 0;
  const int64_t earliest = first_key(a, place.at.inner);
  for (int64_t start = first_tile(a, place); start < visible_keys(a, place); start += kWarp) {
    Steps::meet(start + place.lane < a.k.sizes[2]);
    const int rows = keys.template load<T, N>(a.k, {place.at.outer, key_head, start}, kWarp);
    values.template load<T, N>(a.v, {place.at.outer, key_head, start}, kWarp);
    __syncthreads();
    if (!place.has_row) continue;

    const bool visible = place.lane < rows && sees(a, place.at.inner, earliest, start + place.lane);
    const float score =
        visible ? dot<T, Steps>(queries[place.warp], keys[place.lane], width) * scale : -INFINITY;
    const float new_largest = fmaxf(largest, warp_max(score));
    const float weight = expf(score - Steps::pivot(new_largest));
    const float correction = expf(largest - Steps::pivot(new_largest));
    largest = new_largest;
    denominator = denominator * correction + warp_sum(weight);
    out.scale(correction);
    out.add(values, rows, weight, place.lane);
  }
  if (!place.has_row) return;
  out.scale(1 / denominator);
  out.store<T>(a.out, place);
  if (place.lane == 0) a.lse[query_number(a.q, place.at)] = largest + logf(denominator);
}

template <class Steps, class T>
void enqueue(const AttentionForward& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  if (row_count(a.q) == 0) return;
  if (suits_tensor_cores(a)) return launch_on_tensor_cores(a, stream);
  const auto kernel = are_vectorisable(a.q, a.k, a.v) ? attention_forward<T, kWidest<T>, Steps>
                                                      : attention_forward<T, 1, Steps>;
  kernel<<<Place::blocks(a.q), kOwnedRows * kWarp, SharedTiles::bytes(a.q.sizes[3]), stream>>>(a);
}

}  // namespace kernels
