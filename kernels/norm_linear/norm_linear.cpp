#include "kernels/norm_linear/norm_linear.h"

#include "kernels/norm_linear/launch.h"
#include "kernels/rms_norm/launch.h"
#include "oracles/norm_linear.h"

namespace kernels {
namespace {

Tensors norm_linear_gradients(const Tensor& x, const Tensor& gain, const Tensor& weight,
                              const Tensor& scale, const Tensor& bias, const Tensor& rstd,
                              const Tensor& dy) {
  const Tensor dnormed = float_workspace(x.sizes(), x);
  const Tensor dscale = float_workspace({}, x).zero_();
  const Tensor dbias = bias.defined() ? dense_like(bias) : Tensor();
  launch(NormLinearBackward{element_of(x), view_of(x), view_of(gain), view_of(weight),
                            view_of(scale), view_of(dy), view_of(dnormed), view_of(dbias),
                            dscale.data_ptr<float>(), rstd.data_ptr<float>()},
         fusecheck::current_stream());

  const Tensor dx = dense_like(x);
  const Tensor dgain = at::empty({x.size(-1)}, x.options());
  const Tensor partial = float_workspace({rms_norm_backward_blocks(rstd.numel()), x.size(-1)}, x);
  launch(RmsNormBackward{element_of(x), view_of(x), view_of(gain), view_of(dnormed), View(),
                         view_of(dx), view_of(dgain), view_of(partial), rstd.data_ptr<float>()},
         fusecheck::current_stream());
  return {dx, dgain, dscale.to(x.scalar_type()), dbias};
}

FUSECHECK_TARGET("norm_linear", function_of<NormLinear>(&NormLinear::apply), oracles::norm_linear,
                 oracles::kNormLinearSignature);

}  // namespace

Tensor NormLinear::apply(const Tensor& x, const Tensor& gain, const Tensor& weight,
                         const Tensor& scale, const std::optional<Tensor>& bias, double eps) const {
  TORCH_CHECK(x.is_cuda() && x.dim() >= 1 && x.size(-1) > 0,
              "x must be a CUDA tensor with a last dimension");
  TORCH_CHECK(weight.dim() == 2 && weight.size(0) > 0,
              "weight must be a matrix with at least one row");
  check_tensor("gain", gain, {x.size(-1)}, x.scalar_type());
  check_tensor("weight", weight, {weight.size(0), x.size(-1)}, at::kChar);
  check_tensor("scale", scale, {}, x.scalar_type());
  if (bias) check_tensor("bias", *bias, {weight.size(0)}, x.scalar_type());
  const Tensor added = bias.value_or(Tensor());
  return differentiable({x, gain, scale, added}, [&] {
    const Tensor held = norm_gain(gain, weight);
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = weight.size(0);
    const Tensor y = at::empty(shape, x.options());
    const Tensor rstd = float_workspace({x.numel() / x.size(-1)}, x);
    launch(NormLinearForward{element_of(x), view_of(x), view_of(held), view_of(weight),
                             view_of(scale), view_of(added), view_of(y), rstd.data_ptr<float>(),
                             static_cast<float>(eps)},
           fusecheck::current_stream());
    return Pass{{y}, [=](const Tensors& upstream) {
                  return norm_linear_gradients(x, held, weight, scale, added, rstd, upstream[0]);
                }};
  })[0];
}

}  // namespace kernels
