// Quantisation of each row to int8: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kQuantizeInt8Signature = "x[..., D]";

// Returns the codes and each row's scale.
inline std::vector<at::Tensor> quantize_int8(const at::Tensor& x) {
  const at::Tensor wide = x.to(at::kFloat);
  const at::Tensor scale = wide.abs().amax(-1, /*keepdim=*/true).clamp_min(1e-30) / 127;
  return {(wide / scale).round().to(at::kChar), scale};
}

}  // namespace oracles
