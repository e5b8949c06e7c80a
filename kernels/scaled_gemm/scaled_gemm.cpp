// The host side of the fp8 product.
#include "oracles/scaled_gemm.h"
#include "kernels/common/binding.h"
#include "kernels/scaled_gemm/launch.h"

namespace kernels {
namespace {

// TMA reads only dense rows at multiples of 16 bytes.
Tensor fit_for_tma(const Tensor& matrix) {
  const bool fits =
      matrix.is_contiguous() && reinterpret_cast<uintptr_t>(matrix.data_ptr()) % 16 == 0;
  return fits ? matrix : matrix.clone(at::MemoryFormat::Contiguous);
}

Tensor scaled_gemm(const Tensor& a, const Tensor& b, const Tensor& a_scale, const Tensor& b_scale) {
  check_rank("a_scale", a_scale, 2, 2);
  check_rank("b_scale", b_scale, 2, 2);
  const int64_t rows = a_scale.size(0);
  const int64_t steps = a_scale.size(1);
  const int64_t columns = b_scale.size(0) * kScaledDepth;
  check_tensor("a", a, {rows, steps * kScaledDepth}, at::kFloat8_e4m3fn);
  check_tensor("b", b, {columns, steps * kScaledDepth}, at::kFloat8_e4m3fn);
  check_tensor("a_scale", a_scale, {rows, steps}, at::kFloat);
  check_tensor("b_scale", b_scale, {b_scale.size(0), steps}, at::kFloat);
  const Tensors dense{fit_for_tma(a), fit_for_tma(b), a_scale.contiguous(), b_scale.contiguous()};
  Tensor c = float_workspace({rows, columns}, a);
  launch_with<ScaledGemmSteps>(
      ScaledGemmLaunch{Element::float32, static_cast<uint8_t*>(dense[0].data_ptr()),
                       static_cast<uint8_t*>(dense[1].data_ptr()), dense[2].data_ptr<float>(),
                       dense[3].data_ptr<float>(), c.data_ptr<float>(), rows, columns, steps},
      fusecheck::current_stream());
  return c;
}

}  // namespace

FUSECHECK_TARGET("scaled_gemm", scaled_gemm, oracles::scaled_gemm, oracles::kScaledGemmSignature,
                 {.dtypes = {at::kFloat}, .backward = false});

}  // namespace kernels
