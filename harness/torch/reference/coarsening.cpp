// Noise scatters values that rounding would make equal, so only real rounding shows what it does to
// a difference of near neighbours.
#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>

#include <cmath>

#include "harness/torch/reference/error_model.h"
#include "harness/torch/reference/modes.h"

namespace fusecheck {

Coarsening::Coarsening(const Rerun& how) : epsilon_(how.epsilon) {
  splits_gates = how.way == Rerun::Way::rounded_gates;
  if (splits_gates || how.seed == 0) steps_.emplace(kStepsKey);
}

Coarsening::~Coarsening() { splits_gates = false; }

void Coarsening::intercept(const Operation& operation) {
  operation.run();
  if (behaviour_of(operation.op) <= Behaviour::cast) return;
  for (const at::Tensor& result : floating_tensors(operation.results())) {
    if (result.element_size() < 4 || at::has_internal_overlap(result) == at::MemOverlap::Yes)
      continue;
    const at::Tensor rounded = at::empty(result.sizes(), c10::kDouble).copy_(result);
    for (double& value : std::span(rounded.mutable_data_ptr<double>(), rounded.numel())) {
      if (!std::isnormal(value)) continue;
      const double step = std::ldexp(epsilon_, std::ilogb(value));
      value = std::nearbyint(value / step) * step;
    }
    result.copy_(rounded);
  }
}

}  // namespace fusecheck
