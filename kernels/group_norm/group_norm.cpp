#include "kernels/group_norm/group_norm.h"
#include "oracles/group_norm.h"

namespace kernels {

Tensor GroupNorm::apply(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t groups,
                        double eps) const {
  check_rank("x", x, 4, 4);
  TORCH_CHECK(x.numel() > 0 && groups > 0 && x.size(1) % groups == 0,
              "the groups must divide the channels of an x that is not empty");
  check_tensor("weight", weight, {x.size(1)}, x.scalar_type());
  check_tensor("bias", bias, {x.size(1)}, x.scalar_type());
  return differentiable({x, weight, bias}, [&] {
    const Tensor y = dense_like(x);
    run({element_of(x), view_of(x), view_of(weight), view_of(bias), view_of(y), groups,
         static_cast<float>(eps)});
    return Pass{{y}, [=, this](const Tensors& upstream) {
                  Tensors gradients{dense_like(x), dense_like(weight), dense_like(bias)};
                  const Tensor products = float_workspace({x.size(0), x.size(1), plane(x)}, x);
                  run({element_of(x), view_of(x), view_of(weight), View(), view_of(gradients[0]),
                       groups_in_backward(groups), static_cast<float>(eps), view_of(upstream[0]),
                       products.data_ptr<float>(), view_of(gradients[1]), view_of(gradients[2])});
                  return gradients;
                }};
  })[0];
}

FUSECHECK_TARGET("group_norm", function_of<GroupNorm>(&GroupNorm::apply), oracles::group_norm,
                 oracles::kGroupNormSignature);

}  // namespace kernels
