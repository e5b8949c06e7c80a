// The write of new keys and values into a paged cache: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kPagedWriteSignature =
    "k[N, H, D], v[N, H, D], k_cache[P, H, Page, D]: inout, v_cache[P, H, Page, D]: inout, "
    "slots[N]: int64 distinct in 0..P*Page or -1 where N <= P*Page";

inline void paged_write(const at::Tensor& k, const at::Tensor& v, const at::Tensor& k_cache,
                        const at::Tensor& v_cache, const at::Tensor& slots) {
  const at::Tensor kept = slots >= 0;
  const at::Tensor used = slots.index({kept});
  const at::Tensor pages = used.floor_divide(k_cache.size(2));
  const at::Tensor places = used.remainder(k_cache.size(2));
  k_cache.transpose(1, 2).index_put_({pages, places}, k.index({kept}));
  v_cache.transpose(1, 2).index_put_({pages, places}, v.index({kept}));
}

}  // namespace oracles
