#include "harness/findings/level.h"

#include "harness/cases/layout.h"

namespace fusecheck {
namespace {

constexpr int64_t kLongestUsualSize = int64_t{1} << 18;  // the largest vocabularies

// In the tensors' own dimensions, as far as the signature lets them be smaller.
bool has_huge_tensor(const Space& space, const Case& subject) {
  const Case simplest = simplest_case(space);
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    double elements = 1;
    for (const int64_t length : tensor.shape) {
      elements *= static_cast<double>(length);
      if (tensor.present && length > kLongestUsualSize &&
          !contains(simplest.arguments[i].shape, length))
        return true;
    }
    if (tensor.present && elements >= static_cast<double>(kPastInt32)) return true;
  }
  return false;
}

bool is_empty(const TensorCase& tensor) {
  return tensor.present && element_count(tensor.shape) == 0;
}

Level level_of(const Space& space, const Case& subject, const Need& need) {
  if (const auto* layout = std::get_if<LayoutNeed>(&need)) {
    if (layout->departure == Departure::far) return Level::extreme;
    return layout->upstream ? Level::common : Level::unusual;
  }
  if (const auto* values = std::get_if<ValuesNeed>(&need))
    return values->non_finite || has_extreme_values(subject) ? Level::extreme : Level::unusual;
  if (const auto* argument = std::get_if<ArgumentNeed>(&need))
    return argument->state >= ArgumentNeed::State::mis_sized ? Level::unusual : Level::common;
  if (holds_alternative<SizeNeed>(need)) {
    if (has_huge_tensor(space, subject)) return Level::extreme;
    return std::ranges::any_of(subject.arguments, is_empty) ? Level::unusual : Level::common;
  }
  if (is_circumstance(need, {Circumstance::tiled, Circumstance::fills_unused}))
    return Level::extreme;
  return is_circumstance(need, {Circumstance::backward_twice}) ? Level::unusual : Level::common;
}

}  // namespace

Level level_of(const Space& space, const Case& subject) {
  const Circumstances& run = subject.circumstances;
  if (run.tiled || run.fills_unused || has_trait(subject, TraitKind::far) ||
      has_extreme_values(subject) || has_non_finite_values(subject) ||
      has_huge_tensor(space, subject))
    return Level::extreme;
  // No caller chooses the layout of an upstream gradient: a plain .sum() sends a zero stride.
  const auto is_unusual = [](const TensorCase& tensor) {
    const Values& values = tensor.values;
    return tensor.present &&
           (!tensor.traits.empty() || is_empty(tensor) ||
            (is_floating(tensor.dtype) &&
             (values.family != Family::normal || values.scale != 0 || values.shift != 0)));
  };
  return subject.misuse || run.backward_twice || std::ranges::any_of(subject.arguments, is_unusual)
             ? Level::unusual
             : Level::common;
}

Level level_of(const Space& space, const Case& minimized, const std::vector<Need>& needs) {
  Level needed = Level::common;
  for (const Need& need : needs) needed = std::max(needed, level_of(space, minimized, need));
  return std::min(needed, level_of(space, minimized));
}

}  // namespace fusecheck
