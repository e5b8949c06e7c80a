// scaled_dot_product_attention on the emulator, with the layouts of a GPU's fused kernels.
#pragma once

#include <ATen/core/Tensor.h>

namespace fusecheck {

at::Tensor fused_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                           const std::optional<at::Tensor>& mask, double dropout, bool causal,
                           std::optional<double> scale, bool grouped);

}  // namespace fusecheck
