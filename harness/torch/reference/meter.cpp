// Counts a reference's work, by which the sweep knows what a larger case would cost.
#include "harness/torch/boxed.h"
#include "harness/torch/reference/error_model.h"
#include "harness/torch/reference/modes.h"

namespace fusecheck {

void Meter::intercept(const Operation& operation) {
  const c10::FunctionSchema& schema = operation.op.schema();
  ++effort.operations;
  if (returns_view(schema)) return operation.run();
  const c10::Stack given(operation.arguments().begin(), operation.arguments().end());
  const std::vector<at::Tensor> inputs = floating_tensors(operation.arguments());
  operation.run();
  double written = 0;
  for (c10::IValue result : operation.results()) {
    map_tensors(result, [&](const at::Tensor& tensor) {
      written += static_cast<double>(tensor.numel());
      return tensor;
    });
  }
  effort.elements += written;
  const std::vector<at::Tensor> outputs = floating_tensors(operation.results());
  casts_up |= !inputs.empty() && !outputs.empty() && inputs[0].element_size() == 2 &&
              outputs[0].element_size() > 2;
  const auto is_a = [&](const char* kind) {
    return inputs.size() >= 2 && schema.name().find(kind) != std::string::npos &&
           inputs[1].dim() >= 2 && inputs[1].numel() > 0;
  };
  if (behaviour_of(operation.op) == Behaviour::product) {
    effort.products +=
        written * static_cast<double>(reduction_length(operation.op, Behaviour::product, given, 1));
  } else if (is_a("convolution") && schema.returns().size() == 1) {
    // Backward costs twice as much again.
    effort.products += 3 * written * static_cast<double>(inputs[1].numel()) /
                       static_cast<double>(inputs[1].size(0));
  } else if (is_a("attention") && inputs.size() >= 3) {
    // Its third tensor has a row for each key. Under noise, the scores are written out.
    const double products = static_cast<double>(inputs[0].numel() * inputs[2].size(-2));
    effort.products += 3 * products;
    effort.elements += 3 * products / static_cast<double>(inputs[0].size(-1));
  }
}

}  // namespace fusecheck
