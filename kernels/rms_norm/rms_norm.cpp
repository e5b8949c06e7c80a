// RMSNorm with an optional residual add, as an autograd function.
#include "oracles/rms_norm.h"
#include "kernels/common/binding.h"
#include "kernels/rms_norm/launch.h"

namespace kernels {
namespace {

struct RmsNormFunction : torch::autograd::Function<RmsNormFunction> {
  static Tensors forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                         const std::optional<Tensor>& residual, double eps) {
    const Tensor y = dense_like(x);
    const Tensor h = residual ? dense_like(x) : Tensor();
    const Tensor rstd = float_workspace({x.numel() / x.size(-1)}, x);
    launch(RmsNormForward{element_of(x), view_of(x), view_of(residual.value_or(Tensor())),
                          view_of(weight), view_of(y), view_of(h), rstd.data_ptr<float>(),
                          static_cast<float>(eps)},
           fusecheck::current_stream());
    context->save_for_backward({residual ? h : x, weight, rstd});
    return residual ? Tensors{y, h} : Tensors{y};
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const Tensors saved = context->get_saved_variables();
    const Tensor& h = saved[0];
    const Tensor& weight = saved[1];
    const Tensor& rstd = saved[2];
    const bool has_residual = upstream.size() == 2;
    const Tensor dx = dense_like(h);
    const Tensor dweight = dense_like(weight);
    const Tensor partial = float_workspace({rms_norm_backward_blocks(rstd.numel()), h.size(-1)}, h);
    launch(RmsNormBackward{element_of(h), view_of(h), view_of(weight), view_of(upstream[0]),
                           has_residual ? view_of(upstream[1]) : View(), view_of(dx),
                           view_of(dweight), view_of(partial), rstd.data_ptr<float>()},
           fusecheck::current_stream());
    return {dx, dweight, has_residual ? dx : Tensor(), Tensor()};
  }
};

Tensors rms_norm(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& residual,
                 double eps) {
  TORCH_CHECK(x.is_cuda() && x.dim() >= 1 && x.size(-1) > 0,
              "x must be a CUDA tensor with a last dimension");
  check_tensor("weight", weight, {x.size(-1)},
               weight.scalar_type() == at::kFloat ? at::kFloat : x.scalar_type());
  if (residual) check_tensor("residual", *residual, x.sizes(), x.scalar_type());
  return RmsNormFunction::apply(x, weight, residual, eps);
}

FUSECHECK_TARGET("rms_norm", rms_norm, oracles::rms_norm, oracles::kRmsNormSignature);

}  // namespace
}  // namespace kernels
