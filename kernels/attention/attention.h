// Grouped-query attention, as an autograd function.
#pragma once

#include "kernels/common/binding.h"

namespace kernels {

class Attention {
 public:
  virtual ~Attention() = default;

  Tensor apply(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) const;

  // The upstream gradient as the kernels get it. They read its strides, so any layout will do.
  virtual Tensor accept_gradient(const Tensor& /*out*/, const Tensor& dout) const { return dout; }
};

}  // namespace kernels
