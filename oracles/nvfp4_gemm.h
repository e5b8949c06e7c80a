// A product of NVFP4 matrices, with a scale for each 16 factors: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kNvfp4GemmSignature =
    "a[M, 16*G]: float4_e2m1fn_x2, b[N, 16*G]: float4_e2m1fn_x2, "
    "a_scale[M, 2*G]: float8_e4m3fn in 0.25..4.0, b_scale[N, 2*G]: float8_e4m3fn in 0.25..4.0";

inline at::Tensor from_nvfp4(const at::Tensor& pairs, const at::Tensor& scales) {
  const at::Tensor magnitudes = at::tensor({0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F});
  const at::Tensor bytes = pairs.view(at::kByte).to(at::kLong);
  const at::Tensor codes = at::stack({bytes.remainder(16), bytes.floor_divide(16)}, -1).flatten(1);
  return at::cat({magnitudes, -magnitudes}).take(codes) *
         scales.to(at::kFloat).repeat_interleave(16, 1);
}

inline at::Tensor nvfp4_gemm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& a_scale,
                             const at::Tensor& b_scale) {
  return from_nvfp4(a, a_scale).mm(from_nvfp4(b, b_scale).t());
}

}  // namespace oracles
