// One step of AdamW: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kAdamSignature =
    "param[N]: inout, grad[N], m[N]: float32 inout, v[N]: float32 inout in 0.0..4.0, rate in {0.5, "
    "1e-3}, decay in {0.0, 0.1}, step in 1..1000";

inline void adam(const at::Tensor& param, const at::Tensor& grad, const at::Tensor& m,
                 const at::Tensor& v, double rate, double decay, int64_t step) {
  const at::Tensor g = grad.to(at::kFloat);
  m.copy_(0.9 * m + 0.1 * g);
  v.copy_(0.999 * v + 0.001 * g * g);
  const at::Tensor update =
      m / (1 - std::pow(0.9, step)) / ((v / (1 - std::pow(0.999, step))).sqrt() + 1e-8);
  param.copy_(param.to(at::kFloat) * (1 - rate * decay) - rate * update);
}

}  // namespace oracles
