#include "harness/axes/axes.h"

#include <algorithm>

namespace fusecheck {

const AxisLevel& Axis::draw(Choices& choices) const {
  const AxisLevel* level = choices.by_weight(levels);
  return level != nullptr ? *level : levels[0];
}

Axes::Axes(const Space& searched) : space(searched) {
  for (const auto add_part : {add_size_axes, add_option_axes, add_layout_axes, add_value_axes,
                              add_circumstance_axes, add_shape_axis})
    add_part(*this);
  std::erase_if(all, [](const Axis& axis) { return axis.levels.size() < 2; });
  std::ranges::stable_sort(all, {}, &Axis::topic);
}

Case base_case(const Space& space) {
  Case subject = simplest_case(space);
  for (size_t output = 0; output < space.outputs.size() && space.info.backward; ++output)
    subject.gradients.push_back(plain_gradient(output));
  return subject;
}

void draw_seeds(Choices& choices, Case& subject) {
  for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t index) {
    tensor.values.seed = plain_seed(is_gradient, index) + choices.below(uint64_t{1} << 32U);
  });
  Circumstances& run = subject.circumstances;
  run.draws = run.schedule = choices.below(1 << 16);
  run.late = choices.below(8) == 0;
}

std::vector<Slot> slots_of(const Space& space) {
  std::vector<Slot> slots;
  slots.reserve(space.signature.tensors.size() + space.outputs.size());
  for (const TensorParameter& tensor : space.signature.tensors)
    slots.push_back({tensor.name, false, slots.size()});
  for (size_t output = 0; output < space.outputs.size() && space.info.backward; ++output) {
    if (space.outputs[output].takes_gradient)
      slots.push_back({"upstream gradient " + std::to_string(output), true, output});
  }
  return slots;
}

}  // namespace fusecheck
