#include "kernels/glu/glu.h"
#include "oracles/geglu.h"

namespace kernels {

Tensor Glu::apply(const Tensor& gate, const Tensor& up, bool gelu) const {
  check_rank("gate", gate, 2, 2);
  check_tensor("up", up, gate.sizes(), gate.scalar_type());
  const Element element = element_of(gate);
  return differentiable({gate, up}, [&] {
    const Tensor y = dense_like(gate);
    if (has_work(gate)) run({element, gelu, view_of(gate), view_of(up), view_of(y)});
    return Pass{{y}, [=, this](const Tensors& upstream) {
                  Tensors gradients{gradient_buffer(gate), gradient_buffer(up)};
                  if (has_work(gate))
                    run({element, gelu, view_of(gate), view_of(up), view_of(upstream[0]),
                         view_of(gradients[0]), view_of(gradients[1])});
                  return gradients;
                }};
  })[0];
}

FUSECHECK_TARGET("swiglu", function_of<Glu>(&Glu::swiglu), oracles::swiglu, oracles::kGluSignature);
FUSECHECK_TARGET("geglu", function_of<Glu>(&Glu::geglu), oracles::geglu, oracles::kGluSignature);

}  // namespace kernels
