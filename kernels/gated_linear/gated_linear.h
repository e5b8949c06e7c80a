// The host side of the gated half of an MLP.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/gated_linear/launch.h"

namespace kernels {

class GatedLinear : public Operation<GatedLinearLaunch> {
 public:
  static fusecheck::Options options() { return {.backward = false, .graphs = true}; }
  Tensor apply(const Tensor& x, const Tensor& gate, const Tensor& up) const;

  virtual Tensor output_buffer(const Tensor& x, int64_t width) const {
    return at::empty({x.size(0), width}, x.options());
  }
  virtual Tensor workspace(const Tensor& y) const { return float_workspace({y.numel()}, y); }
};

}  // namespace kernels
