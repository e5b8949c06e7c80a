// What the autograd wrappers share: argument checks, and views of tensors.
#pragma once

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fusecheck/target.h"
#include "kernels/common/views.h"

namespace kernels {

using at::Tensor;
using torch::autograd::AutogradContext;
using Tensors = std::vector<Tensor>;

inline Element element_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat: return Element::float32;
    case at::kHalf: return Element::float16;
    case at::kBFloat16: return Element::bfloat16;
    default:
      TORCH_CHECK(false, "expected float32, float16 or bfloat16, got ", tensor.scalar_type());
  }
}

inline View view_of(const Tensor& tensor) {
  View view;
  if (!tensor.defined()) return view;
  TORCH_CHECK(tensor.dim() <= 4, "expected at most 4 dimensions, got ", tensor.dim());
  view.data = tensor.data_ptr();
  view.element_bytes = static_cast<int>(tensor.element_size());
  std::ranges::copy(tensor.sizes(), std::end(view.sizes) - tensor.dim());
  std::ranges::copy(tensor.strides(), std::end(view.strides) - tensor.dim());
  return view;
}

inline void check_tensor(const char* name, const Tensor& tensor, at::IntArrayRef shape,
                         at::ScalarType dtype) {
  TORCH_CHECK(tensor.is_cuda(), name, " must be a CUDA tensor");
  TORCH_CHECK(tensor.sizes() == shape, name, " must have shape ", shape, ", got ", tensor.sizes());
  TORCH_CHECK(tensor.scalar_type() == dtype, name, " must be ", dtype, ", got ",
              tensor.scalar_type());
}

inline Tensor dense_like(const Tensor& tensor) {
  return at::empty(tensor.sizes(), tensor.options());
}

inline Tensor float_workspace(at::IntArrayRef shape, const Tensor& beside) {
  return at::empty(shape, beside.options().dtype(at::kFloat));
}

// Lets backward find the operation object that forward was called on, which must outlive the graph.
inline void save_operation(AutogradContext* context, const void* operation) {
  context->saved_data["operation"] = reinterpret_cast<int64_t>(operation);
}

template <class Operation>
const Operation& saved_operation(AutogradContext* context) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<const Operation*>(context->saved_data["operation"].toInt());
}

// The operation's `apply` as a plain function.
template <class Operation, class Base, class Result, class... Parameters>
auto function_of(Result (Base::*apply)(Parameters...) const) {
  return [apply](Parameters... arguments) {
    static const Operation operation;
    return (operation.*apply)(arguments...);
  };
}

}  // namespace kernels
