// What the autograd wrappers share: argument checks, and views of tensors.
#pragma once

#include <ATen/ATen.h>

#include "fusecheck/target.h"
#include "kernels/common/views.h"

namespace kernels {

using at::Tensor;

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

inline void check_rank(const char* name, const Tensor& tensor, int64_t least, int64_t most) {
  TORCH_CHECK(tensor.is_cuda() && tensor.dim() >= least && tensor.dim() <= most, name,
              " must be a CUDA tensor of ", least, " to ", most, " dimensions");
}

// What a forward pass leaves behind. `backward` maps the outputs' gradients to the inputs'.
struct Pass {
  Tensors outputs;
  std::function<Tensors(const Tensors& upstream)> backward;
};

// Runs `forward` as an autograd function of `inputs`, some of which may be undefined.
Tensors differentiable(const Tensors& inputs, const std::function<Pass()>& forward);

// An operation's virtual functions are the steps of its host code that a specimen replaces.
template <class Arguments, class Steps = NoSteps>
class Operation {
 public:
  using Launch = Arguments;
  virtual ~Operation() = default;
  virtual void run(const Launch& arguments) const {
    launch_with<Steps>(arguments, fusecheck::current_stream());
  }
};

// The operation's `apply` as a plain function.
template <class Derived, class Base, class Result, class... Parameters>
auto function_of(Result (Base::*apply)(Parameters...) const) {
  return [apply](Parameters... arguments) {
    static const Derived operation;
    return (operation.*apply)(arguments...);
  };
}

}  // namespace kernels
