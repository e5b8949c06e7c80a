// The host side of quantisation to int8.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/quantize_int8/launch.h"

namespace kernels {

class QuantizeInt8 : public Operation<Int8Launch> {
 public:
  Tensors apply(const Tensor& x) const;

  virtual View input_view(const Tensor& x) const { return view_of(x); }
};

}  // namespace kernels
