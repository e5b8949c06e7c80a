#include "harness/cases/promises.h"

#include <algorithm>

#include "harness/cases/layout.h"

namespace fusecheck {
namespace {

// In elements.
int64_t alignment_of(const TensorCase& tensor, const Promise& promise) {
  return std::max<int64_t>(promise.alignment / size_of(tensor.dtype), 1);
}

void lay_out_alone(TensorCase& tensor) {
  std::vector<TensorCase> alone{std::move(tensor)};
  lay_out(alone);
  tensor = std::move(alone[0]);
}

void raise_amount(TensorCase& tensor, TraitKind kind, int64_t dim, int64_t by) {
  const auto found = std::ranges::find_if(
      tensor.traits, [&](const Trait& trait) { return trait.kind == kind && trait.dim == dim; });
  (found == tensor.traits.end() ? tensor.traits.emplace_back(Trait{kind, dim}) : *found).amount +=
      by;
  lay_out_alone(tensor);
}

void pad(TensorCase& tensor, int64_t alignment) {
  const auto lack = [&](int64_t value) { return (alignment - value % alignment) % alignment; };
  for (int64_t dim = -2; dim >= -std::ssize(tensor.shape); --dim) {
    const int64_t stride = tensor.layout.strides.end()[dim];
    if (lack(stride) == 0) continue;
    if (tensor.shape.end()[dim] > 1) {
      raise_amount(tensor, TraitKind::pitch, dim, lack(stride));
      continue;
    }
    std::erase(tensor.traits, Trait{TraitKind::unit_stride, dim, stride});
    raise_amount(tensor, TraitKind::unit_stride, dim, stride + lack(stride));
  }
  if (const int64_t more = lack(tensor.layout.offset); more > 0)
    raise_amount(tensor, TraitKind::offset, -1, more);
}

// With as many of its traits as the promise leaves room for.
TensorCase as_promised(const TensorCase& tensor, const Promise& promise) {
  const auto with = [&](std::vector<Trait> traits) {
    TensorCase candidate = tensor;
    candidate.traits = std::move(traits);
    lay_out_alone(candidate);
    pad(candidate, alignment_of(tensor, promise));
    return candidate;
  };
  std::vector<Trait> kept;
  for (const Trait& trait : tensor.traits) {
    kept.push_back(trait);
    if (!keeps(with(kept), promise)) kept.pop_back();
  }
  return with(std::move(kept));
}

}  // namespace

bool keeps(const TensorCase& tensor, const Promise& promise) {
  if (!tensor.present || element_count(tensor.shape) == 0) return true;
  if (promise.contiguous && !is_contiguous(tensor)) return false;
  if (promise.last_contiguous && !is_last_contiguous(tensor)) return false;
  const int64_t alignment = alignment_of(tensor, promise);
  const auto is_aligned = [&](int64_t elements) { return elements % alignment == 0; };
  const Shape& strides = tensor.layout.strides;
  return is_aligned(tensor.layout.offset) &&
         (strides.empty() || std::all_of(strides.begin(), strides.end() - 1, is_aligned));
}

void lay_out_as_promised(const Signature& signature, std::vector<TensorCase>& arguments) {
  lay_out(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Promise& promise = signature.tensors[i].promise;
    if (keeps(arguments[i], promise)) continue;
    // Tensors in one storage decide each other's layouts, so they are parted first.
    const auto root = arguments[i].layout.shares.value_or(static_cast<int64_t>(i));
    bool parted = false;
    for (TensorCase& tensor : arguments) {
      if (tensor.layout.shares != root) continue;
      tensor.traits.clear();
      parted = true;
    }
    if (parted) return lay_out_as_promised(signature, arguments);
    arguments[i] = as_promised(arguments[i], promise);
  }
}

}  // namespace fusecheck
