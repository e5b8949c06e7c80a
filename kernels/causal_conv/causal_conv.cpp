#include "kernels/causal_conv/causal_conv.h"
#include "oracles/causal_conv.h"

namespace kernels {

Tensors CausalConv::apply(const Tensor& x, const Tensor& weight,
                          const std::optional<Tensor>& state) const {
  check_rank("x", x, 3, 3);
  TORCH_CHECK(x.numel() > 0 && weight.dim() == 2 && weight.size(1) >= 2,
              "x must not be empty, and a filter has at least 2 weights");
  check_tensor("weight", weight, {x.size(1), weight.size(1)}, x.scalar_type());
  const std::array shape{x.size(0), x.size(1), weight.size(1) - 1};
  if (state) check_tensor("state", *state, shape, x.scalar_type());
  const Tensor past = state.value_or(Tensor());
  return differentiable({x, weight, past}, [&] {
    const Tensors outputs{dense_like(x), at::empty(shape, x.options())};
    run({element_of(x), view_of(x), view_of(weight), view_of(past), view_of(outputs[0]),
         view_of(outputs[1])});
    return Pass{outputs, [=, this](const Tensors& upstream) {
                  Tensors gradients{dense_like(x), dense_like(weight),
                                    past.defined() ? dense_like(past) : Tensor()};
                  const Tensor dy = accept_gradient(upstream[0]);
                  const Tensor partial = float_workspace({x.size(0), weight.numel()}, x);
                  run({element_of(x), view_of(x), view_of(weight), view_of(past), view_of(dy),
                       view_of(upstream[1]), view_of(gradients[0]), view_of(gradients[2]),
                       view_of(partial), view_of(gradients[1].view(-1))});
                  return gradients;
                }};
  });
}

FUSECHECK_TARGET("causal_conv", function_of<CausalConv>(&CausalConv::apply), oracles::causal_conv,
                 oracles::kCausalConvSignature);

}  // namespace kernels
