#include "harness/cases/case.h"

#include <algorithm>

namespace fusecheck {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    count = std::min(count * std::min(size, kMaxElements + 1), kMaxElements + 1);
  }
  return count;
}

int64_t largest_argument(const Case& subject) {
  int64_t largest = 0;
  for (const TensorCase& tensor : subject.arguments) {
    if (tensor.present) largest = std::max(largest, element_count(tensor.shape));
  }
  return largest;
}

bool has_trait(const TensorCase& tensor, TraitKind kind) {
  return std::ranges::any_of(tensor.traits, [&](const Trait& trait) { return trait.kind == kind; });
}

bool may_overlap(const TensorCase& tensor) {
  return std::ranges::any_of(tensor.traits, overlaps, &Trait::kind);
}

std::optional<size_t> axis_of(int64_t dim, const Shape& shape) {
  const int64_t axis = dim + static_cast<int64_t>(shape.size());
  if (dim >= 0 || axis < 0) return std::nullopt;
  return static_cast<size_t>(axis);
}

std::string size_name(const Case& subject, size_t size) {
  if (size < subject.size_names.size()) return subject.size_names[size];
  return "leading dimension " + std::to_string(size - subject.size_names.size());
}

uint64_t plain_seed(bool is_gradient, size_t index) { return (is_gradient ? 100 : 1) + index; }

TensorCase plain_gradient(size_t output) {
  return {.name = "grad " + std::to_string(output),
          .values = {.seed = plain_seed(true, output)},
          .fitted = false};
}

bool has_overlap(const Case& subject) {
  bool overlap = false;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    overlap = overlap || may_overlap(tensor);
  });
  return overlap;
}

bool has_extreme_values(const Case& subject) {
  bool extreme = false;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    const auto scale = static_cast<int>(tensor.values.scale);
    const double magnitude =
        std::ldexp(1 + std::fabs(static_cast<double>(tensor.values.shift)), scale);
    extreme = extreme || magnitude > 1e8 || magnitude < 1e-8;
  });
  return extreme;
}

}  // namespace fusecheck
