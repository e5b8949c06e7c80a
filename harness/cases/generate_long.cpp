// The cases that are costly on purpose: one very long size, and arguments past 2^31 elements.
#include <algorithm>
#include <limits>

#include "harness/cases/generator.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

constexpr double kMaxLongWork = 1 << 22;
constexpr int64_t kTiledWidth = 256;
constexpr int64_t kNarrowestRow = 8;
constexpr double kMaxTiledWork = 1 << 18;

// Whether it has come near `wanted` within the budget.
bool lengthen(const Space& space, Case& subject, size_t size, int64_t wanted, double budget) {
  Case longer = subject;
  longer.sizes = with_size_near(space.signature, subject.sizes, size, wanted);
  if (longer.sizes[size] < wanted / 2 || estimate_work(space, longer) > budget) return false;
  resolve(space, longer);
  if (largest_argument(longer) > kMaxElements) return false;
  subject = std::move(longer);
  return true;
}

// Whether it is in a matrix's last dimension.
bool is_width(const Space& space, size_t size) {
  return std::ranges::any_of(space.signature.tensors, [&](const TensorParameter& tensor) {
    return tensor.dimensions.size() > (tensor.has_leading ? 0 : 1) &&
           tensor.dimensions.back().mentions(size);
  });
}

}  // namespace

Case generate_long(const Space& space, Choices& choices, uint64_t round) {
  Case model = simplest_case(space);
  const size_t named = model.sizes.size();
  if (space.signature.has_leading()) model.sizes.push_back(1);
  const size_t count = model.sizes.size();
  std::vector<Dtype> dtypes = space.info.dtypes;
  std::ranges::stable_sort(dtypes, std::greater<>(),
                           [](Dtype dtype) { return limits_of(dtype).epsilon; });
  model.dtype = dtypes[round / std::max<size_t>(count, 1) % dtypes.size()];
  for (size_t size = 0; size < named; ++size)
    lengthen(space, model, size, choices.between(2, 4), kMaxLongWork / 65536);
  for (int64_t wanted = 65536 + choices.one_of({1, 0, 3, 8}); count > 0 && wanted > 1024;
       wanted = wanted / 2 + 1) {
    if (lengthen(space, model, (named + round) % count, wanted, kMaxLongWork)) break;
  }

  // A long sum loses most where its terms have one sign. Small gradients keep it in range.
  Case subject = generate_like(space, model, choices);
  subject.circumstances = {.schedule = subject.circumstances.schedule};
  for (TensorCase& gradient : subject.gradients) gradient.present = true;
  for_each_tensor(subject, [](TensorCase& tensor, bool is_gradient, size_t) {
    tensor.traits.clear();
    tensor.values = {.seed = tensor.values.seed, .scale = is_gradient ? -6 : 0, .shift = 1};
    tensor.requires_grad = !is_gradient;
  });
  resolve(space, subject);
  return subject;
}

void choose_tiling(const Space& space, Choices& choices, Case& subject) {
  const size_t count = subject.sizes.size();
  if (count < 2) return;
  const size_t size = choices.below(count);
  if (!can_tile(space, subject, size)) return;
  // An inner dimension's offset passes 2^31 by itself only where the outer ones have size 1.
  if (choices.one_in(2)) {
    for (size_t each = 0; each < count; ++each)
      lengthen(space, subject, each, 1, std::numeric_limits<double>::infinity());
  }
  // Rows must be wide enough that their number stays ordinary.
  std::vector<size_t> others(count);
  std::iota(others.begin(), others.end(), 0);
  std::ranges::rotate(others, others.begin() + static_cast<int64_t>(choices.below(count)));
  std::erase(others, size);
  std::ranges::stable_partition(others, [&](size_t other) { return is_width(space, other); });
  for (const size_t other : others) {
    const bool narrow = largest_argument(subject) < kTiledWidth * subject.sizes[size];
    if (narrow || (is_width(space, other) && subject.sizes[other] < kNarrowestRow))
      lengthen(space, subject, other, narrow ? kTiledWidth : kNarrowestRow, kMaxTiledWork);
  }
  subject.circumstances = {.schedule = subject.circumstances.schedule, .tiled = size};
  resolve(space, subject);
}

}  // namespace fusecheck
