#include "kernels/masked_softmax/masked_softmax.h"
#include "oracles/masked_softmax.h"

namespace kernels {

Tensor MaskedSoftmax::apply(const Tensor& x, const Tensor& mask, double scale) const {
  check_rank("x", x, 1, 4);
  check_tensor("mask", mask, x.sizes(), at::kBool);
  return differentiable({x}, [&] {
    const Tensor y = dense_like(x);
    run({element_of(x), view_of(x), view_of(mask), view_of(y), static_cast<float>(scale)});
    return Pass{{y}, [=, this](const Tensors& upstream) {
                  const Tensor dx = gradient_buffer(upstream[0]);
                  run({element_of(x), view_of(x), view_of(mask), view_of(dx),
                       static_cast<float>(scale), view_of(upstream[0])});
                  return Tensors{dx};
                }};
  })[0];
}

FUSECHECK_TARGET("masked_softmax", function_of<MaskedSoftmax>(&MaskedSoftmax::apply),
                 oracles::masked_softmax, oracles::kMaskedSoftmaxSignature);

}  // namespace kernels
