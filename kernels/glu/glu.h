// The host side of SwiGLU and GeGLU.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/glu/launch.h"

namespace kernels {

class Glu : public Operation<GluLaunch, GluSteps> {
 public:
  Tensor swiglu(const Tensor& gate, const Tensor& up) const { return apply(gate, up, false); }
  Tensor geglu(const Tensor& gate, const Tensor& up) const { return apply(gate, up, true); }

  virtual bool has_work(const Tensor& gate) const { return gate.numel() > 0; }
  virtual Tensor gradient_buffer(const Tensor& input) const { return dense_like(input); }

 private:
  Tensor apply(const Tensor& gate, const Tensor& up, bool gelu) const;
};

}  // namespace kernels
