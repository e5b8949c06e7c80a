// Exceptions from the kernel: which are findings, and of what kind.
#include "harness/cases/layout.h"
#include "harness/checks/checks.h"
#include "harness/common/names.h"

namespace fusecheck {

Symptom exception_symptom(const std::string& phase, const std::string& message) {
  const std::string text = lower_case(message);
  // A wrapper that checks its launch takes the error code away, and leaves only CUDA's words for
  // it.
  if (mentions_any(text, {"invalid configuration argument", "too many resources requested"}) ||
      (text.ends_with(": invalid argument") && mentions_any(text, {"cuda", "launch"})) ||
      (mentions_any(text, {"cuda error"}) && mentions_any(text, {"invalid argument"}))) {
    return fault_symptom(phase, Kind::launch, {.message = message});
  }
  if (mentions_any(text, {"returned an invalid gradient", "incorrect number of gradients"})) {
    return {Kind::metadata,
            "backward returns gradients that do not fit its inputs",
            {phase},
            {{"error", message}}};
  }
  return {
      Kind::rejected,
      phase == "forward" ? "forward refuses a valid input" : "backward refuses what forward took",
      {phase},
      {{"error", message}}};
}

bool may_decline(const Space& space, const Case& subject) {
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    if (!tensor.present) continue;
    if (!is_contiguous(tensor) || tensor.layout.offset != 0 || tensor.layout.shares ||
        element_count(tensor.shape) == 0 || tensor.values.family == Family::non_finite ||
        tensor.dtype != dtypes_of(space.signature.tensors[i], subject.dtype)[0]) {
      return true;
    }
  }
  return has_extreme_values(subject) || has_long_size(subject) || subject.circumstances.tiled;
}

}  // namespace fusecheck
