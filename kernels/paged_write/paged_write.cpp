// The host side of the write to a paged cache.
#include "oracles/paged_write.h"
#include "kernels/common/binding.h"
#include "kernels/paged_write/launch.h"

namespace kernels {

namespace {

void write_pages(const Tensor& k, const Tensor& v, const Tensor& k_cache, const Tensor& v_cache,
                 const Tensor& slots) {
  check_rank("k", k, 3, 3);
  check_rank("k_cache", k_cache, 4, 4);
  check_tensor("v", v, k.sizes(), k.scalar_type());
  check_tensor("k_cache", k_cache, {k_cache.size(0), k.size(1), k_cache.size(2), k.size(2)},
               k.scalar_type());
  check_tensor("v_cache", v_cache, k_cache.sizes(), k.scalar_type());
  check_tensor("slots", slots, {k.size(0)}, at::kLong);
  Operation<PagedWriteLaunch>().run(
      {element_of(k), view_of(k), view_of(v), view_of(k_cache), view_of(v_cache), view_of(slots)});
}

FUSECHECK_TARGET("paged_write", write_pages, oracles::paged_write, oracles::kPagedWriteSignature,
                 {.backward = false});

}  // namespace

}  // namespace kernels
