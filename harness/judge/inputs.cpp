#include "harness/judge/inputs.h"

#include <fmt/format.h>

#include <cstring>
#include <unordered_map>
#include <utility>

#include "harness/cases/layout.h"
#include "harness/cases/promises.h"
#include "harness/common/error.h"

namespace fusecheck {
namespace {

std::vector<Elements> build_all(const std::vector<TensorCase>& tensors) {
  std::vector<Elements> all(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].exists()) all[i] = build_elements(tensors[i], tensors);
  }
  return all;
}

// Whether the elements that share an address are equal.
bool fits_layout(const TensorCase& tensor, const Elements& elements) {
  if (!may_overlap(tensor)) return true;
  const size_t width = size_of(tensor.dtype);
  std::unordered_map<int64_t, const std::byte*> first;
  const std::byte* next = elements.data();
  bool fits = true;
  for_each_element(tensor.shape, tensor.layout, [&](const Shape&, int64_t position) {
    fits = fits && std::memcmp(first.emplace(position, next).first->second, next, width) == 0;
    next += width;
  });
  return fits;
}

}  // namespace

Inputs::Inputs(Case given)
    : subject(std::move(given)),
      unfitted(std::exchange(subject.gradients, {})),
      arguments(build_all(subject.arguments)) {}

Inputs with_arguments(const Signature& signature, Inputs inputs, std::vector<Elements> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    TensorCase& tensor = inputs.subject.arguments[i];
    if (!tensor.exists()) continue;
    const bool fits = fits_layout(tensor, arguments[i]);
    std::erase_if(tensor.traits, [&](const Trait& trait) {
      if (trait.kind == TraitKind::aliased) return !fits || arguments[trait.amount] != arguments[i];
      return !fits && overlaps(trait.kind);
    });
  }
  lay_out_as_promised(signature, inputs.subject.arguments);
  inputs.arguments = std::move(arguments);
  return inputs;
}

Inputs with_gradients(Inputs inputs, std::vector<TensorCase> fitted) {
  inputs.gradients = build_all(fitted);
  inputs.subject.gradients = std::move(fitted);
  return inputs;
}

std::vector<TensorCase> fit_gradients(const Space& space, const Inputs& inputs,
                                      const std::vector<OutputInfo>& outputs,
                                      const Results& results) {
  const std::optional<Shape>& wanted = space.info.judging.differentiable;
  for (const int64_t output : wanted.value_or(Shape())) {
    if (output >= 0 && output < std::ssize(outputs)) continue;
    throw InputError(fmt::format("differentiable names output {}, and the reference returns {}",
                                 output, outputs.size()));
  }
  const size_t count = space.info.backward && !inputs.subject.misuse ? outputs.size() : 0;
  std::vector<TensorCase> gradients;
  for (size_t i = 0; i < count; ++i) {
    const bool is_given = i < inputs.unfitted.size() && !inputs.unfitted[i].idle;
    TensorCase& gradient =
        gradients.emplace_back(is_given ? inputs.unfitted[i] : plain_gradient(i));
    gradient.idle =
        !outputs[i].differentiable || (wanted && !contains(*wanted, static_cast<int64_t>(i)));
    gradient.dtype = results[i].dtype;
    gradient.shape = results[i].shape;
    if (!gradient.fitted) fit_traits(gradient);
  }
  lay_out(gradients);
  return gradients;
}

}  // namespace fusecheck
