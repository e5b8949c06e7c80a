#include "kernels/layer_norm/layer_norm.h"
#include "oracles/layer_norm.h"

namespace kernels {

Tensor LayerNorm::apply(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                        double eps) const {
  check_rank("x", x, 1, 4);
  check_tensor("weight", weight, {x.size(-1)}, x.scalar_type());
  if (bias) check_tensor("bias", *bias, {x.size(-1)}, x.scalar_type());
  const Tensor added = bias.value_or(Tensor());
  return differentiable({x, weight, added}, [&] {
    const Tensor y = dense_like(x);
    run({element_of(x), view_of(x), view_of(weight), view_of(added), view_of(y),
         static_cast<float>(eps)});
    return Pass{{y}, [=, this](const Tensors& upstream) {
                  Tensors gradients{dense_like(x), dense_like(weight),
                                    added.defined() ? dense_like(added) : Tensor()};
                  const Tensor products = float_workspace(x.sizes(), x);
                  run({element_of(x), view_of(x), view_of(weight), View(), view_of(gradients[0]),
                       static_cast<float>(eps), view_of(upstream[0]), view_of(products),
                       view_of(gradients[1]), view_of(gradients[2])});
                  return gradients;
                }};
  })[0];
}

FUSECHECK_TARGET("layer_norm", function_of<LayerNorm>(&LayerNorm::apply), oracles::layer_norm,
                 oracles::kLayerNormSignature);

}  // namespace kernels
