// A saturating cast to fp8, with its transpose: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kQuantizeFp8Signature = "x[M, N], scale[]: float32 in 0.25..4.0";

inline std::vector<at::Tensor> quantize_fp8(const at::Tensor& x, const at::Tensor& scale) {
  const at::Tensor y = (x.to(at::kFloat) * scale).clamp(-448, 448).to(at::kFloat8_e4m3fn);
  return {y, y.t()};
}

}  // namespace oracles
