#include "harness/judge/unused.h"

#include <limits>

#include "harness/cases/layout.h"

namespace fusecheck {
namespace {

using Aim = ReferencePlan::Aim;

// A gradient is also zero where a result is only flat, as below a ReLU's knee. The numbers show
// that.
constexpr std::array kFillings{std::numeric_limits<double>::quiet_NaN(), 400.0, -400.0, 0.375};

bool may_fill(const Space& space, const Case& subject, size_t index) {
  const TensorCase& tensor = subject.arguments[index];
  const auto is_alias = [](const TensorCase& other) {
    return has_trait(other, TraitKind::aliased);
  };
  return tensor.present && is_rounded(tensor.dtype) && tensor.domain.kind == DomainKind::real &&
         space.signature.tensors[index].role == Role::input && !may_overlap(tensor) &&
         std::ranges::none_of(subject.arguments, is_alias);
}

// With a random gradient for each result that takes one, and for each argument that may be filled.
Inputs differentiated(const Trial& trial, Inputs inputs) {
  inputs.subject.circumstances = {};
  for (size_t i = 0; i < inputs.arguments.size(); ++i) {
    TensorCase& tensor = inputs.subject.arguments[i];
    tensor.requires_grad |=
        may_fill(trial.space, inputs.subject, i) && is_differentiable(tensor.dtype);
  }
  const ReferenceRun forward = trial.reference.run(inputs, {});
  std::vector<TensorCase> gradients;
  for (size_t i = 0; i < forward.outputs.size(); ++i) {
    TensorCase& gradient = gradients.emplace_back(plain_gradient(i));
    gradient.idle = !forward.outputs[i].differentiable;
    gradient.dtype = forward.results[i].dtype;
    gradient.shape = forward.results[i].shape;
    gradient.fitted = true;
  }
  lay_out(gradients);
  return with_gradients(std::move(inputs), std::move(gradients));
}

Elements filled(Elements elements, const Array& gradient, Dtype dtype, double value) {
  for (size_t n = 0; n < gradient.values.size(); ++n) {
    if (gradient.values[n] == 0) store_number(value, dtype, &elements[n * size_of(dtype)]);
  }
  return elements;
}

void fill_each(const Trial& trial, Inputs& inputs) {
  Inputs tried = differentiated(trial, inputs);
  const Results with_gradients = trial.reference.run(tried, {Aim::truth}).results;
  const ReferencePlan plan{trial.space.info.backward ? Aim::truth : Aim::outputs};
  const auto is_unchanged = [&](const Results& results) {
    return std::ranges::mismatch(results, with_gradients, {}, &Array::values, &Array::values).in1 ==
           results.end();
  };
  for (size_t i = 0; i < inputs.arguments.size(); ++i) {
    const TensorCase& tensor = inputs.subject.arguments[i];
    const auto gradient = std::ranges::find(with_gradients, tensor.name, &Array::name);
    if (!may_fill(trial.space, inputs.subject, i) || gradient == with_gradients.end() ||
        std::ranges::count(gradient->values, 0.0) == 0)
      continue;
    const bool unused = std::ranges::all_of(kFillings, [&](double value) {
      tried.arguments[i] = filled(inputs.arguments[i], *gradient, tensor.dtype, value);
      return is_unchanged(trial.reference.run(tried, plan).results);
    });
    if (unused)
      inputs.arguments[i] = filled(inputs.arguments[i], *gradient, tensor.dtype, kFillings[0]);
    tried.arguments[i] = inputs.arguments[i];
  }
}

}  // namespace

void fill_unused(const Trial& trial, Inputs& inputs) {
  // A kernel that is its own reference cannot say what it should ignore.
  if (trial.space.info.own_reference || trial.judging().reference_sees_outputs) return;
  try {
    fill_each(trial, inputs);
  } catch (const TargetError&) {
    return;  // a reference that cannot be differentiated, or that refuses a NaN, leaves the rest
  }
}

}  // namespace fusecheck
