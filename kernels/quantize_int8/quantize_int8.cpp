#include "kernels/quantize_int8/quantize_int8.h"
#include "oracles/quantize_int8.h"

namespace kernels {

Tensors QuantizeInt8::apply(const Tensor& x) const {
  check_rank("x", x, 1, 4);
  std::vector<int64_t> shape = x.sizes().vec();
  const Tensor codes = at::empty(shape, x.options().dtype(at::kChar));
  shape.back() = 1;
  const Tensor scales = float_workspace(shape, x);
  run({element_of(x), input_view(x), view_of(codes), scales.data_ptr<float>()});
  return {codes, scales};
}

FUSECHECK_TARGET("quantize_int8", function_of<QuantizeInt8>(&QuantizeInt8::apply),
                 oracles::quantize_int8, oracles::kQuantizeInt8Signature, {.backward = false});

}  // namespace kernels
