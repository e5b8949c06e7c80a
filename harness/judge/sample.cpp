#include "harness/judge/sample.h"

namespace fusecheck {
namespace {

// All of a sample must fit in one packet.
constexpr size_t kMaxValues = 8192;
constexpr size_t kMaxLimits = 64;

}  // namespace

Sample sample_inputs(const Inputs& inputs) {
  Sample sample{.subject = inputs.subject};
  sample.arguments.resize(inputs.arguments.size());
  sample.gradients.resize(inputs.gradients.size());
  size_t count = 0;
  for_each_tensor(inputs.subject, [&](const TensorCase&, bool, size_t) { ++count; });
  for_each_tensor(inputs.subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
    std::vector<double> values =
        load_numbers((is_gradient ? inputs.gradients : inputs.arguments)[index], tensor.dtype);
    values.resize(std::min(values.size(), kMaxValues / count));
    (is_gradient ? sample.gradients : sample.arguments)[index] = std::move(values);
  });
  return sample;
}

void sample_limits(const std::vector<std::vector<double>>& limits, Sample& sample) {
  for (const std::vector<double>& array : limits) {
    sample.limits.push_back(array.size() <= kMaxLimits ? array
                                                       : std::vector{std::ranges::max(array)});
  }
}

}  // namespace fusecheck
