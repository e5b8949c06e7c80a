#include "fuzz/cost_model.h"

#include <cmath>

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
constexpr size_t kMaxSeen = 1024;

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

void CostModel::observe(const Case& subject, const Outcome& outcome) {
  if (seen_.size() == kMaxSeen) return;
  seen_.emplace_back(subject.sizes, Cost{seconds_with(subject, outcome, kUsualRuns),
                                         outcome.effort.elements + 4 * argument_elements(subject)});
}

Cost CostModel::predict(const Sizes& sizes) const {
  Cost least{kForever, kForever};
  for (const auto& [known, cost] : seen_) {
    double factor = 1;
    for (size_t size = 0; size < sizes.size(); ++size) {
      const int power = size < space_.growth.size() ? space_.growth[size] : 1;
      const double ratio =
          static_cast<double>(sizes[size]) / static_cast<double>(std::max<int64_t>(known[size], 1));
      if (ratio > 1) factor *= std::pow(ratio, power == 0 ? 2 : power);
    }
    least = {std::min(least.seconds, factor * cost.seconds),
             std::min(least.elements, factor * cost.elements)};
  }
  return least;
}

}  // namespace fusecheck
