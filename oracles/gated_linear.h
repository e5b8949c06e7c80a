// The gated half of an MLP: its signature and its reference.
#pragma once

#include <ATen/ATen.h>
#include "oracles/swiglu.h"

namespace oracles {

inline constexpr const char* kGatedLinearSignature =
    "x[N, In]: consumed, gate[Out, In], up[Out, In]";

inline at::Tensor gated_linear(const at::Tensor& x, const at::Tensor& gate, const at::Tensor& up) {
  const auto project = [&](const at::Tensor& weight) {
    return at::mm(x.to(at::kFloat), weight.to(at::kFloat).t());
  };
  return swiglu(project(gate), project(up)).to(x.scalar_type());
}

}  // namespace oracles
