// The reference of GeGLU, with GELU's tanh form. It has SwiGLU's signature.
#pragma once

#include <numbers>
#include "oracles/swiglu.h"

namespace oracles {

inline at::Tensor geglu(const at::Tensor& gate, const at::Tensor& up) {
  const at::Tensor x = gate.to(at::kFloat);
  const at::Tensor gelu =
      x * at::sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  return (gelu * up.to(at::kFloat)).to(gate.scalar_type());
}

}  // namespace oracles
