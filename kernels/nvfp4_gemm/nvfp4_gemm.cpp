#include "kernels/nvfp4_gemm/nvfp4_gemm.h"

#include "oracles/nvfp4_gemm.h"

namespace kernels {
namespace {

// `kept` holds what the matrix points to.
Nvfp4Matrix nvfp4_matrix(const Tensor& pairs, const Tensor& scales, int64_t steps, Tensors& kept) {
  const auto keep = [&](const Tensor& tensor) {
    return static_cast<uint8_t*>(kept.emplace_back(tensor).data_ptr());
  };
  const int64_t rows = pairs.size(0);
  const Tensor bytes = pairs.view(at::kByte);
  const bool fits =
      bytes.is_contiguous() && reinterpret_cast<uintptr_t>(bytes.data_ptr()) % 16 == 0;
  const int64_t tiles = (rows + kNvfp4Rows - 1) / kNvfp4Rows;
  return {keep(fits ? bytes : bytes.clone(at::MemoryFormat::Contiguous)), keep(scales.contiguous()),
          keep(at::empty({tiles * steps * kNvfp4Rows * kNvfp4StepScales}, bytes.options())), rows};
}

}  // namespace

Tensor Nvfp4Gemm::apply(const Tensor& a, const Tensor& b, const Tensor& a_scale,
                        const Tensor& b_scale) const {
  check_rank("a_scale", a_scale, 2, 2);
  check_rank("b_scale", b_scale, 2, 2);
  const int64_t rows = a_scale.size(0);
  const int64_t columns = b_scale.size(0);
  const int64_t scales = a_scale.size(1);
  TORCH_CHECK(scales % 2 == 0, "the depth must be a multiple of 32");
  check_tensor("a", a, {rows, scales * 8}, at::kFloat4_e2m1fn_x2);
  check_tensor("b", b, {columns, scales * 8}, at::kFloat4_e2m1fn_x2);
  check_tensor("a_scale", a_scale, {rows, scales}, at::kFloat8_e4m3fn);
  check_tensor("b_scale", b_scale, {columns, scales}, at::kFloat8_e4m3fn);
  Tensor c = float_workspace({rows, columns}, a);
  if (c.numel() == 0 || scales == 0) return c.zero_();
  const int64_t steps = (scales + kNvfp4StepScales - 1) / kNvfp4StepScales;
  Tensors kept;
  run({Element::float32, nvfp4_matrix(a, a_scale, steps, kept),
       nvfp4_matrix(b, b_scale, steps, kept), c.data_ptr<float>(), scales, steps});
  return c;
}

FUSECHECK_TARGET("nvfp4_gemm", function_of<Nvfp4Gemm>(&Nvfp4Gemm::apply), oracles::nvfp4_gemm,
                 oracles::kNvfp4GemmSignature, {.dtypes = {at::kFloat}, .backward = false});

}  // namespace kernels
