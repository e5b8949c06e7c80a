// Attention of one new token over a paged cache: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kPagedDecodeSignature =
    "q[B, G*Hk, D], k_cache[P, Hk, Page, D], v_cache[P, Hk, Page, D], table[B, M]: int32 in 0..P, "
    "lengths[B]: int32 in 1..M*Page + 1 where D <= 128";

// [B, M * Page]: whether a place lies past the end of its sequence.
inline at::Tensor past_the_end(const at::Tensor& table, const at::Tensor& lengths, int64_t page) {
  return at::arange(table.size(1) * page, lengths.options()) >= lengths.unsqueeze(1);
}

// A slot that no sequence uses may hold anything.
inline void spoil_unused_slots(const at::Tensor& /*q*/, const at::Tensor& k_cache,
                               const at::Tensor& v_cache, const at::Tensor& table,
                               const at::Tensor& lengths) {
  const int64_t page = k_cache.size(2);
  const at::Tensor slots = (table.to(at::kLong).unsqueeze(2) * page + at::arange(page)).flatten(1);
  const at::Tensor unused = at::ones({k_cache.size(0) * page}, at::kBool);
  unused.index_fill_(0, slots.masked_select(~past_the_end(table, lengths, page)), false);
  for (const at::Tensor& cache : {k_cache, v_cache})
    cache.masked_fill_(unused.view({-1, 1, page, 1}), NAN);
}

inline at::Tensor paged_decode(const at::Tensor& q, const at::Tensor& k_cache,
                               const at::Tensor& v_cache, const at::Tensor& table,
                               const at::Tensor& lengths) {
  const at::Tensor hidden = past_the_end(table, lengths, k_cache.size(2)).unsqueeze(1);
  const auto gathered = [&](const at::Tensor& cache) {
    const at::Tensor rows = cache.index({table}).transpose(1, 2).flatten(2, 3).to(at::kFloat);
    return rows.masked_fill(hidden.unsqueeze(3), 0);
  };
  const at::Tensor queries = q.to(at::kFloat).unflatten(1, {k_cache.size(1), -1});
  const at::Tensor scores =
      at::matmul(queries, gathered(k_cache).mT()) / std::sqrt(static_cast<double>(q.size(2)));
  const at::Tensor p = scores.masked_fill(hidden.unsqueeze(2), -INFINITY).softmax(-1);
  return at::matmul(p, gathered(v_cache)).flatten(1, 2).to(q.scalar_type());
}

}  // namespace oracles
