#include "kernels/rms_norm/rms_norm.h"
#include "oracles/rms_norm.h"

namespace kernels {

Tensors RmsNorm::apply(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& residual,
                       double eps) const {
  TORCH_CHECK(x.is_cuda() && x.dim() >= 1 && x.size(-1) > 0,
              "x must be a CUDA tensor with a last dimension");
  check_tensor("weight", weight, {x.size(-1)},
               weight.scalar_type() == at::kFloat ? at::kFloat : x.scalar_type());
  if (residual) check_tensor("residual", *residual, x.sizes(), x.scalar_type());
  const Tensor added = residual.value_or(Tensor());
  return differentiable({x, weight, added}, [&] {
    const Tensor y = dense_like(x);
    const Tensor h = residual ? dense_like(x) : x;
    const Tensor rstd = float_workspace({x.numel() / x.size(-1)}, x);
    const bool vectorised = suits_vectors(view_of(x)) && suits_vectors(view_of(added)) &&
                            suits_vectors(view_of(weight));
    launch(RmsNormForward{element_of(x), view_of(x), view_of(added), view_of(weight), view_of(y),
                          view_of(h), rstd.data_ptr<float>(), static_cast<float>(eps), vectorised},
           fusecheck::current_stream());
    return Pass{residual ? Tensors{y, h} : Tensors{y}, [=, this](const Tensors& upstream) {
                  const Tensor dx = dense_like(h);
                  const Tensor dweight = dense_like(weight);
                  const Tensor partial =
                      float_workspace({rms_norm_backward_blocks(rstd.numel()), h.size(-1)}, h);
                  run_backward({element_of(h), view_of(h), view_of(weight), view_of(upstream[0]),
                                upstream.size() == 2 ? view_of(upstream[1]) : View(), view_of(dx),
                                view_of(dweight), view_of(partial), rstd.data_ptr<float>()});
                  return Tensors{dx, dweight, dx};
                }};
  });
}

FUSECHECK_TARGET("rms_norm", function_of<RmsNorm>(&RmsNorm::apply), oracles::rms_norm,
                 oracles::kRmsNormSignature);

}  // namespace kernels
