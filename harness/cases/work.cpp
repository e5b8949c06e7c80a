#include "harness/cases/work.h"

#include <algorithm>

namespace fusecheck {
namespace {

// A GPU spends at least a warp on a row, however short.
constexpr double kRowCost = 32;

bool share_a_size(const Expression& size, const TensorParameter& tensor, size_t count) {
  for (size_t name = 0; name < count; ++name) {
    const auto mentions = [&](const Expression& other) { return other.mentions(name); };
    if (mentions(size) && std::ranges::any_of(tensor.dimensions, mentions)) return true;
  }
  return false;
}

}  // namespace

// As if each argument were multiplied with another along the dimensions that they share.
double estimate_work(const Space& space, const Case& subject) {
  const auto length = [](int64_t size) { return static_cast<double>(std::max<int64_t>(size, 1)); };
  const size_t count = subject.size_names.size();
  double work = 1;
  for (const TensorParameter& first : space.signature.tensors) {
    const Shape shape = shape_of(first, subject);
    double elements = shape.empty() ? 1 : 1 + kRowCost / length(shape.back());
    for (const int64_t size : shape) elements *= length(size);
    for (const TensorParameter& second : space.signature.tensors) {
      double product = elements;
      for (const Expression& size : second.dimensions) {
        if (size.form == Expression::Form::number || share_a_size(size, first, count)) continue;
        product *= length(size.evaluate(subject.sizes));
      }
      work = std::max(work, product);
    }
  }
  for (size_t size = 0; size < count; ++size) {
    const bool in_a_shape = std::ranges::any_of(space.signature.tensors, [&](const auto& tensor) {
      return share_a_size({.form = Expression::Form::size, .value = static_cast<int64_t>(size)},
                          tensor, count);
    });
    const int power = space.growth[size] == 0 ? 2 : space.growth[size];
    for (int more = in_a_shape ? 1 : 0; more < power; ++more) work *= length(subject.sizes[size]);
  }
  return work;
}

}  // namespace fusecheck
