#include "kernels/paged_decode/paged_decode.h"
#include "oracles/paged_decode.h"

namespace kernels {

fusecheck::Options PagedDecode::options() {
  return {.backward = false, .prepare = oracles::spoil_unused_slots};
}

Tensor PagedDecode::apply(const Tensor& q, const Tensor& k_cache, const Tensor& v_cache,
                          const Tensor& table, const Tensor& lengths) const {
  check_rank("q", q, 3, 3);
  check_rank("k_cache", k_cache, 4, 4);
  TORCH_CHECK(q.size(2) <= kMaxDecodeWidth, "a head must have at most ", kMaxDecodeWidth,
              " features");
  TORCH_CHECK(k_cache.numel() > 0 && q.size(1) % k_cache.size(1) == 0,
              "the key heads must divide the query heads");
  check_tensor("k_cache", k_cache, {k_cache.size(0), k_cache.size(1), k_cache.size(2), q.size(2)},
               q.scalar_type());
  check_tensor("v_cache", v_cache, k_cache.sizes(), q.scalar_type());
  check_tensor("table", table, {q.size(0), table.size(-1)}, at::kInt);
  check_tensor("lengths", lengths, {q.size(0)}, at::kInt);
  Tensor out = dense_like(q);
  const int64_t heads = q.size(0) * q.size(1);
  const Tensor memory = workspace(heads, heads + heads * kDecodeSplits * (q.size(2) + 2), q);
  run({element_of(q), view_of(q), cache_view(k_cache), cache_view(v_cache), view_of(table),
       view_of(lengths), view_of(out), static_cast<int32_t*>(memory.data_ptr()),
       memory.data_ptr<float>() + heads});
  return out;
}

FUSECHECK_TARGET("paged_decode", function_of<PagedDecode>(&PagedDecode::apply),
                 oracles::paged_decode, oracles::kPagedDecodeSignature, PagedDecode::options());

}  // namespace kernels
