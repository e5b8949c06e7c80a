// The host side of decoding from a paged cache.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/paged_decode/launch.h"

namespace kernels {

class PagedDecode : public Operation<PagedDecodeLaunch, PagedDecodeSteps> {
 public:
  static fusecheck::Options options();
  Tensor apply(const Tensor& q, const Tensor& k_cache, const Tensor& v_cache, const Tensor& table,
               const Tensor& lengths) const;

  virtual View cache_view(const Tensor& cache) const { return view_of(cache); }
  // 32-bit words, of which the first `counters` are zero.
  virtual Tensor workspace(int64_t counters, int64_t words, const Tensor& beside) const {
    Tensor memory = float_workspace({words}, beside);
    memory.narrow(0, 0, counters).zero_();
    return memory;
  }
};

}  // namespace kernels
