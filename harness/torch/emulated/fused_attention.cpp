#include "harness/torch/emulated/fused_attention.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

namespace fusecheck {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The float32 kernel always keeps a position's heads together. The others follow their inputs.
bool keeps_heads_together(const at::Tensor& input) {
  return input.scalar_type() == c10::kFloat || input.sym_stride(1) < input.sym_stride(2);
}

at::Tensor with_heads_together(const at::Tensor& tensor) {
  return tensor.transpose(1, 2).contiguous().transpose(1, 2);
}

struct GradientWithHeadsTogether : torch::autograd::Function<GradientWithHeadsTogether> {
  static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& input) {
    return input.alias();
  }
  static variable_list backward(AutogradContext* /*context*/, variable_list upstream) {
    return {with_heads_together(upstream[0])};
  }
};

bool fits_a_fused_kernel(const at::Tensor& input) {
  return input.dim() == 4 && input.scalar_type() != c10::kDouble && input.sym_stride(3) == 1 &&
         (input.scalar_type() != c10::kFloat || input.sym_size(3) % 4 == 0);
}

}  // namespace

at::Tensor fused_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                           const std::optional<at::Tensor>& mask, double dropout, bool causal,
                           std::optional<double> scale, bool grouped) {
  TORCH_CHECK(q.dtype() == k.dtype() && q.dtype() == v.dtype() && q.is_floating_point(),
              "Expected query, key, and value to have the same floating dtype");
  const bool masked = mask && mask->defined();
  const bool fused = fits_a_fused_kernel(q) && fits_a_fused_kernel(k) && fits_a_fused_kernel(v) &&
                     (!masked || mask->sym_stride(-1) == 1) &&
                     (q.scalar_type() != c10::kFloat || q.sym_size(1) == k.sym_size(1));
  const auto taken = [&](const at::Tensor& input) {
    return fused && input.requires_grad() && keeps_heads_together(input)
               ? GradientWithHeadsTogether::apply(input)
               : input;
  };
  std::optional<at::Tensor> bias = mask;
  if (masked && mask->scalar_type() == c10::kBool)
    bias = at::zeros_like(*mask, q.dtype()).masked_fill(mask->logical_not(), -INFINITY);
  const at::Tensor result = std::get<0>(at::_scaled_dot_product_attention_math(
      taken(q), taken(k), taken(v), bias, dropout, causal, {}, scale, grouped));
  return fused && keeps_heads_together(q) ? with_heads_together(result) : result;
}

}  // namespace fusecheck
