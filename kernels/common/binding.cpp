#include "kernels/common/binding.h"
#include <torch/csrc/autograd/custom_function.h>

namespace kernels {

namespace {

using torch::autograd::AutogradContext;

struct Saved : torch::CustomClassHolder {
  decltype(Pass::backward) backward;
  std::vector<bool> defined;  // for each input
};

struct ClosureFunction : torch::autograd::Function<ClosureFunction> {
  static Tensors forward(AutogradContext* context, at::TensorList /*inputs*/,
                         const std::function<Pass()>* run, const std::vector<bool>* defined) {
    Pass pass = (*run)();
    const auto saved = c10::make_intrusive<Saved>();
    saved->backward = std::move(pass.backward);
    saved->defined = *defined;
    context->saved_data["saved"] = c10::IValue::make_capsule(saved);
    // The closure may hold an output, which must then not hold the graph in turn.
    for (Tensor& output : pass.outputs) output = output.variable_data();
    return pass.outputs;
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const auto saved =
        c10::static_intrusive_pointer_cast<Saved>(context->saved_data["saved"].toCapsule());
    const Tensors all = saved->backward(upstream);
    Tensors gradients;
    for (size_t i = 0; i < all.size(); ++i) {
      if (saved->defined[i]) gradients.push_back(all[i]);
    }
    gradients.resize(gradients.size() + 2);  // none for `run` and `defined`
    return gradients;
  }
};

}  // namespace

Tensors differentiable(const Tensors& inputs, const std::function<Pass()>& forward) {
  Tensors given;
  std::vector<bool> defined;
  for (const Tensor& input : inputs) {
    defined.push_back(input.defined());
    if (input.defined()) given.push_back(input);
  }
  return ClosureFunction::apply(at::TensorList(given), &forward, &defined);
}

}  // namespace kernels
