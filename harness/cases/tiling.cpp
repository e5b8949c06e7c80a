#include "harness/cases/tiling.h"

#include <algorithm>

namespace fusecheck {

std::optional<size_t> axis_of_size(const TensorParameter& parameter, const Case& subject,
                                   size_t size) {
  const size_t named = subject.size_names.size();
  if (size >= named) return parameter.has_leading ? std::optional(size - named) : std::nullopt;
  for (size_t axis = 0; axis < parameter.dimensions.size(); ++axis) {
    if (parameter.dimensions[axis].is_multiple_of(size))
      return axis + (parameter.has_leading ? subject.leading_rank() : 0);
  }
  return std::nullopt;
}

bool indexes_size(const TensorParameter& parameter, const Case& subject, size_t size) {
  const ValueRange& range = parameter.range;
  return (range.kind == DomainKind::range || range.kind == DomainKind::distinct) &&
         parameter.dtypes[0] && !is_floating(*parameter.dtypes[0]) &&
         parameter.role == Role::input && range.high.expression.is_multiple_of(size) &&
         range.low.evaluate(subject.sizes) == 0 && !axis_of_size(parameter, subject, size);
}

bool can_tile(const Space& space, const Case& subject, size_t size) {
  if (size >= subject.sizes.size() || subject.sizes[size] == 0) return false;
  Sizes longer = subject.sizes;
  longer[size] += kMaxSize * subject.sizes[size];
  const auto grows = [&](const Expression& length) {
    return length.evaluate(longer) != length.evaluate(subject.sizes);
  };
  bool tiles = false;
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorParameter& tensor = space.signature.tensors[i];
    const TensorCase& argument = subject.arguments[i];
    const bool has_size = axis_of_size(tensor, subject, size).has_value();
    if (std::ranges::count_if(tensor.dimensions, grows) !=
            (has_size && size < subject.size_names.size() ? 1 : 0) ||
        (has_size && tensor.range.kind >= DomainKind::distinct) ||
        (domain_of(tensor.range, argument.dtype, longer) != argument.domain &&
         !indexes_size(tensor, subject, size)))
      return false;
    tiles = tiles || (has_size && argument.present);
  }
  return tiles &&
         std::ranges::all_of(space.signature.limits,
                             [&](const Limit& limit) { return limit.holds(longer); }) &&
         std::ranges::none_of(space.signature.scalars, [&](const ScalarParameter& scalar) {
           return scalar.formula && grows(*scalar.formula);
         });
}

int64_t tile_elements(const Signature& signature, const Case& subject) {
  int64_t largest = 1;
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    if (subject.arguments[i].present &&
        axis_of_size(signature.tensors[i], subject, *subject.circumstances.tiled))
      largest = std::max(largest, element_count(subject.arguments[i].shape));
  }
  return largest;
}

}  // namespace fusecheck
