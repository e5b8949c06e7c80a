#include "harness/calls/inputs.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "harness/calls/tensors.h"
#include "harness/cases/layout.h"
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

Elements elements_of(const at::Tensor& prepared, const TensorCase& tensor, bool misused) {
  if (prepared.sizes() != tensor.shape) {
    TORCH_CHECK(!misused, "it cannot prepare a mis-sized argument");
    throw InputError(fmt::format("prepare gives {} the shape [{}], and it must stay [{}]",
                                 tensor.name, fmt::join(prepared.sizes(), ", "),
                                 fmt::join(tensor.shape, ", ")));
  }
  const at::Tensor dense =
      at::empty(tensor.shape, scalar_type(tensor.dtype)).copy_(prepared.detach());
  const auto* bytes = static_cast<const std::byte*>(dense.const_data_ptr());
  return {bytes, bytes + dense.nbytes()};
}

}  // namespace

Inputs::Inputs(Case unfitted)
    : subject(std::move(unfitted)), arguments(build_all(subject.arguments)) {}

void Inputs::build_gradients() { gradients = build_all(subject.gradients); }

void Inputs::prepare(const Target& target, const Space& space) {
  if (!target.options.prepare) return;
  const Tensors given = host_tensors(subject.arguments, arguments);
  Tensors prepared =
      invoke(*target.options.prepare, in_call_order(space.signature, subject, given));
  if (prepared.empty()) prepared = given;
  if (prepared.size() != given.size()) {
    throw InputError(fmt::format("prepare returns {} tensors, and the signature has {}",
                                 prepared.size(), given.size()));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    TensorCase& tensor = subject.arguments[i];
    if (!tensor.exists()) continue;
    arguments[i] = elements_of(prepared[i].defined() ? prepared[i] : given[i], tensor,
                               subject.misuse.has_value());
    const bool fits = fits_layout(tensor, arguments[i]);
    std::erase_if(tensor.traits, [&](const Trait& trait) {
      if (trait.kind == TraitKind::aliased) return !fits || arguments[trait.amount] != arguments[i];
      return !fits && overlaps(trait.kind);
    });
  }
  lay_out(subject.arguments);
}

Tensors host_tensors(const std::vector<TensorCase>& described,
                     const std::vector<Elements>& elements) {
  Tensors made(described.size());
  for (size_t i = 0; i < made.size(); ++i) {
    if (!described[i].exists()) continue;
    made[i] = at::empty(described[i].shape, scalar_type(described[i].dtype));
    std::ranges::copy(elements[i], static_cast<std::byte*>(made[i].mutable_data_ptr()));
  }
  return made;
}

}  // namespace fusecheck
