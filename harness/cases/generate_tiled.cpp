// Chooses the size along which a case is tiled past 2^31 elements, and widens the others for it.
#include <algorithm>
#include <limits>

#include "harness/cases/generator.h"
#include "harness/cases/tiling.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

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
