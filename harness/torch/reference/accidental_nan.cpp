// Tells a NaN that a reference means, by writing it or passing it on, from one that just happens.
#include <ATen/ATen.h>

#include "harness/torch/reference/error_model.h"
#include "harness/torch/reference/modes.h"

namespace fusecheck {

void NoAccidentalNan::intercept(const Operation& operation) {
  if (behaviour_of(operation.op) <= Behaviour::cast) return operation.run();
  const auto holds_nan = [](const at::Tensor& tensor) {
    return tensor.to(c10::kDouble).isnan().any().item<bool>();
  };
  const auto is_nan = [](const c10::IValue& value) {
    return value.isDouble() && std::isnan(value.toDouble());
  };
  const bool given = std::ranges::any_of(floating_tensors(operation.arguments()), holds_nan) ||
                     std::ranges::any_of(operation.arguments(), is_nan);
  operation.run();
  for (const at::Tensor& result : floating_tensors(operation.results())) {
    if (!given && holds_nan(result)) result.masked_fill_(result.isnan(), 1);
  }
}

}  // namespace fusecheck
