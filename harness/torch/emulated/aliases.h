// Tensors that see one emulated allocation from the device and from the CPU.
#pragma once

#include <ATen/core/Tensor.h>

namespace fusecheck {

constexpr c10::DispatchKeySet kCuda(c10::DispatchKey::CUDA);

// Neither keeps the memory alive. A CPU tensor stays as it is.
at::Tensor as_cpu(const at::Tensor& tensor);
at::Tensor without_ownership(const at::Tensor& tensor);
// With the strides that it has.
at::Tensor copy_to_device(const at::Tensor& tensor);

}  // namespace fusecheck
