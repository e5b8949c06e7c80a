#include "kernels/cross_entropy/cross_entropy.h"
#include <ATen/autocast_mode.h>
#include "oracles/linear_cross_entropy.h"

namespace kernels {

namespace {

constexpr int64_t kChunkRows = 64;

}  // namespace

Tensor CrossEntropy::apply(const Tensor& logits, const Tensor& labels,
                           const std::string& reduction) const {
  check_rank("logits", logits, 2, 2);
  check_tensor("labels", labels, {logits.size(0)}, at::kLong);
  return differentiable({logits}, [&] {
    const Tensor losses = float_workspace({logits.size(0)}, logits);
    const Tensor gradient = logits.requires_grad() ? gradient_buffer(logits) : Tensor();
    run({element_of(logits), view_of(logits), view_of(labels), losses.data_ptr<float>(),
         view_of(gradient)});
    const Tensor count = reduction == "mean" ? divisor(labels) : at::ones({}, labels.options());
    return Pass{
        {reduction == "none" ? losses : losses.sum() / count}, [=, this](const Tensors& upstream) {
          return Tensors{gradient *
                         (factor(upstream[0]) / count).reshape({-1, 1})};  // autograd casts it
        }};
  })[0];
}

Tensor CrossEntropy::after_linear(const Tensor& x, const Tensor& weight,
                                  const std::optional<Tensor>& bias, const Tensor& labels) const {
  check_rank("x", x, 2, 2);
  const bool autocast = at::autocast::is_autocast_enabled(at::kCUDA);
  const at::ScalarType type =
      autocast ? at::autocast::get_autocast_dtype(at::kCUDA) : x.scalar_type();
  const c10::impl::ExcludeDispatchKeyGuard by_hand(c10::autocast_dispatch_keyset);
  check_tensor("weight", weight, {weight.size(0), x.size(1)},
               autocast ? weight.scalar_type() : type);
  if (bias) check_tensor("bias", *bias, {weight.size(0)}, weight.scalar_type());
  check_tensor("labels", labels, {x.size(0)}, at::kLong);
  const Tensors inputs{x, weight, bias.value_or(Tensor())};
  return differentiable(inputs, [&] {
    const Tensor losses = float_workspace({x.size(0)}, x);
    Tensors sums{float_workspace(x.sizes(), x).zero_(), float_workspace(weight.sizes(), x).zero_(),
                 float_workspace({weight.size(0)}, x).zero_()};
    // cuBLAS takes no pitch past 2^31.
    const Tensor matrix = at::empty(weight.sizes(), x.options().dtype(type)).copy_(weight);
    for (int64_t first = 0; first < x.size(0); first += kChunkRows) {
      const auto chunk = [&](const Tensor& tensor) {
        return tensor.slice(0, first, first + kChunkRows);
      };
      const Tensor rows = at::empty(chunk(x).sizes(), matrix.options()).copy_(chunk(x));
      Tensor logits =
          at::empty({rows.size(0), weight.size(0)}, x.options().dtype(logits_dtype(x, type)));
      logits =
          bias ? at::addmm(bias->to(type), rows, matrix.t()) : at::mm_out(logits, rows, matrix.t());
      const Tensor gradient =
          needs_gradients(inputs) ? float_workspace(logits.sizes(), x) : Tensor();
      run({element_of(logits), view_of(logits), view_of(chunk(labels)),
           chunk(losses).data_ptr<float>(), view_of(gradient)});
      if (!gradient.defined()) continue;
      chunk(sums[0]).addmm_(gradient, matrix.to(at::kFloat));
      sums[1].addmm_(gradient.t(), rows.to(at::kFloat));
      sums[2].add_(gradient.sum(0));
    }
    const Tensor count = divisor(labels);
    return Pass{{losses.sum() / count}, [=](const Tensors& upstream) {
                  const Tensor scale = upstream[0] / count;
                  return Tensors{sums[0] * scale, sums[1] * scale,
                                 sums[2] * scale};  // autograd casts them
                }};
  })[0];
}

FUSECHECK_TARGET("cross_entropy", function_of<CrossEntropy>(&CrossEntropy::apply),
                 oracles::cross_entropy, oracles::kCrossEntropySignature);
FUSECHECK_TARGET("linear_cross_entropy", function_of<CrossEntropy>(&CrossEntropy::after_linear),
                 oracles::linear_cross_entropy, oracles::kLinearCrossEntropySignature,
                 {.autocast = true});

}  // namespace kernels
