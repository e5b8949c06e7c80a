// Conversions between LibTorch's tensors and the harness's plain data.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/calls/results.h"

namespace fusecheck {

c10::ScalarType scalar_type(Dtype dtype);
std::optional<Dtype> dtype_of(c10::ScalarType type);

at::Tensor to_tensor(const Array& array);
Array to_array(std::string name, const at::Tensor& tensor);
// The first line of an exception's text, without LibTorch's stack trace.
std::string message_of(const std::exception& error);

}  // namespace fusecheck
