#include "fuzz/cost_model.h"

#include <algorithm>

#include "harness/common/deadline.h"

namespace fusecheck {
namespace {

// Seconds for each, fitted to the built-in operations.
constexpr double kPerCase = 2e-3;
constexpr double kPerWarpInstruction = 55e-9;
constexpr double kPerOperation = 8e-6;
constexpr double kPerElement = 12e-9;
constexpr double kPerProduct = 0.4e-9;
constexpr double kPerArgumentElement = 150e-9;  // to make, guard and compare
constexpr double kPerDryElement = 5e-9;
// A large result nearly always has an element outside its cheap bound, and so gets some reruns.
constexpr double kUsualRuns = 4;
constexpr size_t kMaxSeen = 256;
constexpr int64_t kLargeSize = 256;

double argument_elements(const Case& subject) {
  double elements = 0;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    elements += static_cast<double>(element_count(tensor.shape));
  });
  return elements;
}

double seconds_with(const Case& subject, const Outcome& outcome, double runs) {
  const Effort& effort = outcome.effort;
  return kPerWarpInstruction * static_cast<double>(outcome.emulated.instructions) +
         (subject.circumstances.dry ? kPerDryElement : kPerArgumentElement) *
             argument_elements(subject) +
         runs * (kPerOperation * effort.operations + kPerElement * effort.elements +
                 kPerProduct * effort.products);
}

}  // namespace

double seconds_spent(const Case& subject, const Outcome& outcome) {
  return kPerCase + seconds_with(subject, outcome, outcome.effort.runs + 1);
}

bool CostModel::observe(const Sizes& sizes, const Case& subject, const Outcome& outcome) {
  const Cost cost{seconds_with(subject, outcome, kUsualRuns),
                  outcome.effort.elements + 4 * argument_elements(subject)};
  if (seen_.size() == kMaxSeen || cost.seconds > 0.7 * predict(sizes).seconds) return false;
  seen_.emplace_back(sizes, cost);
  return true;
}

void CostModel::forbid(Sizes sizes, double share) {
  for (int64_t& size : sizes)
    size = size > kLargeSize ? static_cast<int64_t>(share * static_cast<double>(size)) : 0;
  if (std::ranges::any_of(sizes, std::identity())) forbidden_.push_back(std::move(sizes));
}

Cost CostModel::predict(const Sizes& sizes) const {
  Cost least{kForever, kForever};
  for (const Sizes& limit : forbidden_) {
    if (std::ranges::equal(sizes, limit, std::greater_equal())) return least;
  }
  for (const auto& [known, cost] : seen_) {
    double factor = 1;
    for (size_t size = 0; size < sizes.size(); ++size) {
      const int power = size < space_.growth.size() ? space_.growth[size] : 1;
      const double ratio =
          static_cast<double>(sizes[size]) / static_cast<double>(std::max<int64_t>(known[size], 1));
      for (int n = power == 0 ? 2 : power; n > 0 && ratio > 1; --n) factor *= ratio;
    }
    least = {std::min(least.seconds, factor * cost.seconds),
             std::min(least.elements, factor * cost.elements)};
  }
  return least;
}

}  // namespace fusecheck
