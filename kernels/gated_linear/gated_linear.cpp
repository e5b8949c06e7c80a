#include "kernels/gated_linear/gated_linear.h"
#include "oracles/gated_linear.h"

namespace kernels {

Tensor GatedLinear::apply(const Tensor& x, const Tensor& gate, const Tensor& up) const {
  check_rank("x", x, 2, 2);
  check_tensor("gate", gate, {gate.size(0), x.size(1)}, x.scalar_type());
  check_tensor("up", up, gate.sizes(), x.scalar_type());
  Tensor y = output_buffer(x, gate.size(0));
  const Tensor gates = workspace(y);
  run({element_of(x), view_of(x), view_of(gate), view_of(up), gates.data_ptr<float>(), view_of(y)});
  return y;
}

FUSECHECK_TARGET("gated_linear", function_of<GatedLinear>(&GatedLinear::apply),
                 oracles::gated_linear, oracles::kGatedLinearSignature, GatedLinear::options());

}  // namespace kernels
