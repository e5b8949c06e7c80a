#include "kernels/quantize_fp8/quantize_fp8.h"
#include "oracles/quantize_fp8.h"

namespace kernels {

Tensors QuantizeFp8::apply(const Tensor& x, const Tensor& scale) const {
  check_rank("x", x, 2, 2);
  check_tensor("scale", scale, {}, at::kFloat);
  const Tensor y = at::empty(x.sizes(), x.options().dtype(at::kFloat8_e4m3fn));
  const Tensor transposed = dense_like(y.t());
  run({element_of(x), view_of(x), scale.data_ptr<float>(), view_of(y), view_of(transposed)});
  return {y, transposed};
}

FUSECHECK_TARGET("quantize_fp8", function_of<QuantizeFp8>(&QuantizeFp8::apply),
                 oracles::quantize_fp8, oracles::kQuantizeFp8Signature, {.backward = false});

}  // namespace kernels
