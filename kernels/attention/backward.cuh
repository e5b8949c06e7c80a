// Attention's backward pass, which recomputes p = exp(score - lse). With delta = out · dout:
//   ds = p * (dout · v - delta) / sqrt(D)      dq = Σ ds k      dk = Σ ds q      dv = Σ p dout
#pragma once

#include "kernels/attention/tiles.cuh"

namespace kernels {

// Warps own queries. Also writes `delta`.
template <class T, int N, class Steps>
__global__ void attention_backward_queries(const AttentionBackward b) {
  const AttentionForward& a = b.forward;
  const int width = static_cast<int>(a.q.sizes[3]);
  const float scale = rsqrtf(static_cast<float>(width));
  const Place place(a.q);
  const SharedTiles tiles(width);
  const auto [queries, upstream] = tiles.owned;
  const auto [keys, values] = tiles.streamed;
  const int64_t key_head = place.at.middle / (a.q.sizes[1] / a.k.sizes[1]);
  queries.template load<T, N>(a.q, place.first, kOwnedRows);
  upstream.template load<T, N>(b.dout, place.first, kOwnedRows);

  float delta = 0;
  for (int column = place.lane; place.has_row && column < width; column += kWarp) {
    delta += row_at<T>(a.out, place.at).get(column) * row_at<T>(b.dout, place.at).get(column);
  }
  delta = warp_sum(delta);

  Accumulator dq;
  const int64_t earliest = first_key(a, place.at.inner);
  for (int64_t start = first_tile(a, place); start < visible_keys(a, place); start += kWarp) {
    __syncthreads();
    const int rows = keys.template load<T, N>(a.k, {place.at.outer, key_head, start}, kWarp);
    values.template load<T, N>(a.v, {place.at.outer, key_head, start}, kWarp);
    __syncthreads();
    if (!place.has_row) continue;

    const float lse = a.lse[query_number(a.q, place.at)];
    float ds = Steps::template hidden_key<T>(lse);
    if (place.lane < rows && sees(a, place.at.inner, earliest, start + place.lane)) {
      const float p = expf(dot(queries[place.warp], keys[place.lane], width) * scale - lse);
      ds = p * (dot(upstream[place.warp], values[place.lane], width) - delta) * scale;
    }
    dq.add(keys, rows, ds, place.lane);
  }
  if (!place.has_row) return;
  dq.store<T>(b.dq, place);
  if (place.lane == 0) b.delta[query_number(a.q, place.at)] = delta;
}

// Warps own keys, and sum over all the query heads of their group, so no atomics are needed.
template <class T, int N>
__global__ void attention_backward_keys(const AttentionBackward b) {
  const AttentionForward& a = b.forward;
  const int width = static_cast<int>(a.q.sizes[3]);
  const float scale = rsqrtf(static_cast<float>(width));
  const Place place(a.k);
  const SharedTiles tiles(width);
  const auto [keys, values] = tiles.owned;
  const auto [queries, upstream] = tiles.streamed;
  const int64_t group = a.q.sizes[1] / a.k.sizes[1];
  keys.template load<T, N>(a.k, place.first, kOwnedRows);
  values.template load<T, N>(a.v, place.first, kOwnedRows);

  Accumulator dk;
  Accumulator dv;
  for (int64_t head = place.at.middle * group; head < (place.at.middle + 1) * group; ++head) {
    for (int64_t start = a.causal ? place.first.inner : 0; start < a.q.sizes[2]; start += kWarp) {
      __syncthreads();
      const int rows = queries.template load<T, N>(a.q, {place.at.outer, head, start}, kWarp);
      upstream.template load<T, N>(b.dout, {place.at.outer, head, start}, kWarp);
      __syncthreads();
      if (!place.has_row) continue;

      float p = 0;
      float ds = 0;
      if (place.lane < rows &&
          sees(a, start + place.lane, first_key(a, start + place.lane), place.at.inner)) {
        const int64_t query = query_number(a.q, {place.at.outer, head, start + place.lane});
        p = expf(dot(queries[place.lane], keys[place.warp], width) * scale - a.lse[query]);
        ds = p * (dot(upstream[place.lane], values[place.warp], width) - b.delta[query]) * scale;
      }
      dk.add(queries, rows, ds, place.lane);
      dv.add(upstream, rows, p, place.lane);
    }
  }
  if (!place.has_row) return;
  dk.store<T>(b.dk, place);
  dv.store<T>(b.dv, place);
}

template <class Steps, class T>
void enqueue(const AttentionBackward& b, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  const AttentionForward& a = b.forward;
  if (a.q.sizes[0] == 0) return;
  if (suits_tensor_cores(a)) return launch_on_tensor_cores(b, stream);
  const bool wide = are_vectorisable(a.q, a.k, a.v, b.dout);
  const auto queries = wide ? attention_backward_queries<T, kWidest<T>, Steps>
                            : attention_backward_queries<T, 1, Steps>;
  const auto keys = wide ? attention_backward_keys<T, kWidest<T>> : attention_backward_keys<T, 1>;
  const size_t shared = SharedTiles::bytes(a.q.sizes[3]);
  if (row_count(a.q) > 0) queries<<<Place::blocks(a.q), kOwnedRows * kWarp, shared, stream>>>(b);
  keys<<<Place::blocks(a.k), kOwnedRows * kWarp, shared, stream>>>(b);
}

}  // namespace kernels
