// Attention's forward pass, with an online softmax: the scores never reach memory.
#include "kernels/attention/tiles.cuh"

namespace kernels {
namespace {

template <class T, int N>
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
  for (int64_t start = 0; start < visible_keys(a, place); start += kWarp) {
    __syncthreads();
    const int rows = keys.template load<T, N>(a.k, {place.at.outer, key_head, start}, kWarp);
    values.template load<T, N>(a.v, {place.at.outer, key_head, start}, kWarp);
    __syncthreads();
    if (!place.has_row) continue;

    const bool visible = place.lane < rows && (!a.causal || start + place.lane <= place.at.inner);
    const float score =
        visible ? dot(queries[place.warp], keys[place.lane], width) * scale : -INFINITY;
    const float new_largest = fmaxf(largest, warp_max(score));  // finite: every query sees key 0
    const float weight = expf(score - new_largest);
    const float correction = expf(largest - new_largest);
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

}  // namespace

void launch(const AttentionForward& a, void* stream) {
  if (row_count(a.q) == 0) return;
  if (suits_tensor_cores(a)) return launch_on_tensor_cores(a, stream);
  with_element(a.element, [&](auto value) {
    using T = decltype(value);
    const auto kernel = are_vectorisable(a.q, a.k, a.v) ? attention_forward<T, kWidest<T>> : attention_forward<T, 1>;
    kernel<<<Place::blocks(a.q), kOwnedRows * kWarp, SharedTiles::bytes(a.q.sizes[3]),
           static_cast<cudaStream_t>(stream)>>>(a);
  });
}

}  // namespace kernels
