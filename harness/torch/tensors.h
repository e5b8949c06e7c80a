// Conversions between LibTorch's tensors and the harness's plain data.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/judge/reference.h"

namespace fusecheck {

c10::ScalarType scalar_type(Dtype dtype);
std::optional<Dtype> dtype_of(c10::ScalarType type);

// An Array holds each number of a packed element, so its rows are twice as long.
at::Tensor to_tensor(const Array& array);
Array to_array(std::string name, const at::Tensor& tensor);
// Dense CPU tensors, undefined where the case has none.
std::vector<at::Tensor> host_tensors(const std::vector<TensorCase>& described,
                                     const std::vector<Elements>& elements);

// In a catch block: the first line of the exception's text, without LibTorch's stack trace. An
// InputError is thrown on.
Raised current_exception();

}  // namespace fusecheck
