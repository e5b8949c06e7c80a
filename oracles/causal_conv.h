// A causal depthwise convolution that carries a state: its signature and its reference.
#pragma once

#include <ATen/ATen.h>

namespace oracles {

inline constexpr const char* kCausalConvSignature =
    "x[B, C, L], weight[C, W], state[B, C, W - 1]? where W >= 2, W <= 4";

// Returns the output, and the last W - 1 inputs as the next call's state.
inline std::vector<at::Tensor> causal_conv(const at::Tensor& x, const at::Tensor& weight,
                                           const std::optional<at::Tensor>& state) {
  const int64_t length = x.size(2);
  const int64_t past = weight.size(1) - 1;
  const at::Tensor inputs =
      at::cat({state ? *state : x.new_zeros({x.size(0), x.size(1), past}), x}, 2).to(at::kFloat);
  const at::Tensor y = (inputs.unfold(2, past + 1, 1) * weight.to(at::kFloat).unsqueeze(1)).sum(-1);
  return {y.to(x.scalar_type()), inputs.narrow(2, length, past).to(x.scalar_type())};
}

}  // namespace oracles
