// A product of fp8 matrices with block scales: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kScaledGemmSignature =
    "a[M, 128*G]: float8_e4m3fn, b[128*N, 128*G]: float8_e4m3fn, "
    "a_scale[M, G] in 0.5..2.0, b_scale[N, G] in 0.5..2.0";

inline at::Tensor scaled_gemm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& a_scale,
                              const at::Tensor& b_scale) {
  const at::Tensor left = a.to(at::kFloat) * a_scale.repeat_interleave(128, 1);
  const at::Tensor right =
      b.to(at::kFloat) * b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1);
  return left.mm(right.t());
}

}  // namespace oracles
