// Attention on tensor cores, for the half types. It has the formulas of forward.cu and backward.cu.
// A block is one warp, which owns 16 queries or 16 keys.
#include "kernels/attention/fragments.cuh"

namespace kernels {
namespace {

int64_t blocks_for(const View& view) {
  return view.sizes[0] * view.sizes[1] * ceil_div(view.sizes[2], kSide);
}

__device__ RowIndex first_row(const View& view) {
  const unsigned groups = (view.sizes[2] + kSide - 1) / kSide;
  const unsigned head = blockIdx.x / groups;
  const unsigned heads = view.sizes[1];
  return {head / heads, head % heads, int64_t{blockIdx.x - head * groups} * kSide};
}

// Where the entry of the query `row` rows after `first` is in `lse` and `delta`.
__device__ int64_t query_number(const View& q, RowIndex first, int row) {
  return (first.outer * q.sizes[1] + first.middle) * q.sizes[2] + first.inner + row;
}

__device__ bool sees(const AttentionForward& a, int64_t query, int64_t key) {
  return key < a.k.sizes[2] && (!a.causal || key <= query);
}

__device__ int64_t last_key(const AttentionForward& a, RowIndex first) {
  return a.causal ? min(a.k.sizes[2], first.inner + kSide) : a.k.sizes[2];
}

// Over the four lanes that share a row.
template <class F>
__device__ float across_row(float value, F combine) {
  value = combine(value, __shfl_xor_sync(kAllLanes, value, 1));
  return combine(value, __shfl_xor_sync(kAllLanes, value, 2));
}

template <class T>
__global__ void attention_mma_forward(const AttentionForward a) {
  const float scale = rsqrtf(static_cast<float>(a.q.sizes[3]));
  const RowIndex first = first_row(a.q);
  const int64_t key_head = first.middle / (a.q.sizes[1] / a.k.sizes[1]);
  const Strip<T> queries(0, a.q.sizes[3]), keys(1, a.q.sizes[3]), values(2, a.q.sizes[3]);
  queries.load(a.q, first);

  Rows<T> out;
  float largest[2] = {-INFINITY, -INFINITY};
  float denominator[2] = {};
  for (int64_t start = 0; start < last_key(a, first); start += kSide) {
    __syncthreads();
    keys.load(a.k, {first.outer, key_head, start});
    values.load(a.v, {first.outer, key_head, start});
    wait_for_strips();
    Fragment p = queries.dot(keys);
    float correction[2] = {largest[0], largest[1]};
    for (int i = 0; i < 8; ++i) {
      const bool visible = sees(a, first.inner + p.row(i), start + p.column(i));
      p.values[i] = visible ? __fmul_rn(p.values[i], scale) : -INFINITY;
      largest[p.half(i)] = fmaxf(largest[p.half(i)], p.values[i]);
    }
    for (int half = 0; half < 2; ++half) {
      largest[half] = across_row(largest[half], [](float x, float y) { return fmaxf(x, y); });
      correction[half] = expf(correction[half] - largest[half]);
      denominator[half] *= correction[half];
    }
    for (int i = 0; i < 8; ++i) {
      p.values[i] = expf(p.values[i] - largest[p.half(i)]);
      denominator[p.half(i)] += p.values[i];
    }
    out.scale(correction[0], correction[1]);
    out.add(p, values);
  }
  for (int half = 0; half < 2; ++half) {
    denominator[half] = across_row(denominator[half], [](float x, float y) { return x + y; });
    const int row = Fragment::row(2 * half);
    if (threadIdx.x % 4 == 0 && first.inner + row < a.q.sizes[2])
      a.lse[query_number(a.q, first, row)] = largest[half] + logf(denominator[half]);
  }
  out.scale(1 / denominator[0], 1 / denominator[1]);
  out.store(a.out, first);
}

// Turns dot products with the keys into p, and those with the values into ds.
template <bool QueriesAreRows>
__device__ void differentiate(const AttentionBackward& b, RowIndex queries, int64_t keys,
                              Fragment& p, Fragment& ds) {
  const AttentionForward& a = b.forward;
  const float scale = rsqrtf(static_cast<float>(a.q.sizes[3]));
  for (int i = 0; i < 8; ++i) {
    const int query = QueriesAreRows ? p.row(i) : p.column(i);
    const int key = QueriesAreRows ? p.column(i) : p.row(i);
    if (queries.inner + query < a.q.sizes[2] && sees(a, queries.inner + query, keys + key)) {
      const int64_t number = query_number(a.q, queries, query);
      p.values[i] = expf(__fmul_rn(p.values[i], scale) - a.lse[number]);
      ds.values[i] = p.values[i] * (ds.values[i] - b.delta[number]) * scale;
    } else {
      p.values[i] = ds.values[i] = 0;
    }
  }
}

// Also writes `delta`.
template <class T>
__global__ void attention_mma_backward_queries(const AttentionBackward b) {
  const AttentionForward& a = b.forward;
  const int64_t width = a.q.sizes[3];
  const RowIndex first = first_row(a.q);
  const int64_t key_head = first.middle / (a.q.sizes[1] / a.k.sizes[1]);
  const Strip<T> queries(0, width), upstream(1, width), keys(2, width), values(3, width);
  upstream.load(b.dout, first);
  queries.load(a.out, first);  // until delta is known
  wait_for_strips();
  const Fragment products = upstream.dot(queries);
  for (int i = 0; i < 8; ++i) {
    const int row = products.row(i);
    if (row == products.column(i) && first.inner + row < a.q.sizes[2])
      b.delta[query_number(a.q, first, row)] = products.values[i];
  }
  __syncthreads();
  queries.load(a.q, first);

  Rows<T> dq;
  for (int64_t start = 0; start < last_key(a, first); start += kSide) {
    __syncthreads();
    keys.load(a.k, {first.outer, key_head, start});
    values.load(a.v, {first.outer, key_head, start});
    wait_for_strips();
    Fragment p = queries.dot(keys);
    Fragment ds = upstream.dot(values);
    differentiate<true>(b, first, start, p, ds);
    dq.add(ds, keys);
  }
  dq.store(b.dq, first);
}

template <class T>
__global__ void attention_mma_backward_keys(const AttentionBackward b) {
  const AttentionForward& a = b.forward;
  const int64_t width = a.q.sizes[3];
  const RowIndex first = first_row(a.k);
  const int64_t group = a.q.sizes[1] / a.k.sizes[1];
  const Strip<T> keys(0, width), values(1, width), queries(2, width), upstream(3, width);
  keys.load(a.k, first);
  values.load(a.v, first);
  wait_for_strips();

  Rows<T> dk;
  Rows<T> dv;
  for (int64_t head = first.middle * group; head < (first.middle + 1) * group; ++head) {
    for (int64_t start = a.causal ? first.inner : 0; start < a.q.sizes[2]; start += kSide) {
      __syncthreads();
      queries.load(a.q, {first.outer, head, start});
      upstream.load(b.dout, {first.outer, head, start});
      wait_for_strips();
      Fragment p = keys.dot(queries);
      Fragment ds = values.dot(upstream);
      differentiate<false>(b, {first.outer, head, start}, first.inner, p, ds);
      dk.add(ds, queries);
      dv.add(p, upstream);
    }
  }
  dk.store(b.dk, first);
  dv.store(b.dv, first);
}

template <class F>
void with_half(Element element, F launch) {
  with_element(element, [&](auto value) {
    if constexpr (sizeof(value) == 2) launch(value);
  });
}

}  // namespace

void launch_on_tensor_cores(const AttentionForward& a, void* stream) {
  with_half(a.element, [&](auto value) {
    using T = decltype(value);
    attention_mma_forward<T><<<blocks_for(a.q), kWarp, 3 * Strip<T>::bytes(a.q.sizes[3]),
                               static_cast<cudaStream_t>(stream)>>>(a);
  });
}

void launch_on_tensor_cores(const AttentionBackward& b, void* stream) {
  with_half(b.forward.element, [&](auto value) {
    using T = decltype(value);
    const size_t shared = 4 * Strip<T>::bytes(b.forward.q.sizes[3]);
    auto* const on = static_cast<cudaStream_t>(stream);
    attention_mma_backward_queries<T><<<blocks_for(b.forward.q), kWarp, shared, on>>>(b);
    attention_mma_backward_keys<T><<<blocks_for(b.forward.k), kWarp, shared, on>>>(b);
  });
}

}  // namespace kernels
