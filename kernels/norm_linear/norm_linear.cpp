#include "kernels/norm_linear/norm_linear.h"

#include "kernels/norm_linear/launch.h"
#include "kernels/rms_norm/launch.h"
#include "oracles/norm_linear.h"

namespace kernels {
namespace {

struct NormLinearFunction : torch::autograd::Function<NormLinearFunction> {
  static Tensor forward(AutogradContext* context, const NormLinear* operation, const Tensor& x,
                        const Tensor& given_gain, const Tensor& weight, const Tensor& scale,
                        const std::optional<Tensor>& bias, double eps) {
    const Tensor gain = operation->norm_gain(given_gain, weight);
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = weight.size(0);
    Tensor y = at::empty(shape, x.options());
    const Tensor rstd = float_workspace({x.numel() / x.size(-1)}, x);
    launch(NormLinearForward{element_of(x), view_of(x), view_of(gain), view_of(weight),
                             view_of(scale), view_of(bias.value_or(Tensor())), view_of(y),
                             rstd.data_ptr<float>(), static_cast<float>(eps)},
           fusecheck::current_stream());
    context->save_for_backward({x, gain, weight, scale, rstd});
    context->saved_data["has_bias"] = bias.has_value();
    return y;
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const Tensors saved = context->get_saved_variables();
    const Tensor& x = saved[0];
    const Tensor& gain = saved[1];
    const Tensor& weight = saved[2];
    const Tensor& rstd = saved[4];
    const Tensor dnormed = float_workspace(x.sizes(), x);
    const Tensor dscale = float_workspace({}, x).zero_();
    const Tensor dbias = context->saved_data["has_bias"].toBool()
                             ? at::empty({weight.size(0)}, x.options())
                             : Tensor();
    launch(NormLinearBackward{element_of(x), view_of(x), view_of(gain), view_of(weight),
                              view_of(saved[3]), view_of(upstream[0]), view_of(dnormed),
                              view_of(dbias), dscale.data_ptr<float>(), rstd.data_ptr<float>()},
           fusecheck::current_stream());

    const Tensor dx = dense_like(x);
    const Tensor dgain = at::empty({x.size(-1)}, x.options());
    const Tensor partial = float_workspace({rms_norm_backward_blocks(rstd.numel()), x.size(-1)}, x);
    launch(RmsNormBackward{element_of(x), view_of(x), view_of(gain), view_of(dnormed), View(),
                           view_of(dx), view_of(dgain), view_of(partial), rstd.data_ptr<float>()},
           fusecheck::current_stream());
    return {Tensor(), dx, dgain, Tensor(), dscale.to(x.scalar_type()), dbias, Tensor()};
  }
};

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
  return NormLinearFunction::apply(this, x, gain, weight, scale, bias, eps);
}

}  // namespace kernels
