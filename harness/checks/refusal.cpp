// Exceptions from the kernel: which are findings, and of what kind.
#include "harness/cases/layout.h"
#include "harness/checks/checks.h"

namespace fusecheck {

Symptom exception_symptom(Phase phase, const Raised& raised) {
  Symptom symptom{.kind = raised.form < Raised::Form::bad_result ? Kind::rejected : Kind::metadata,
                  .phase = phase,
                  .evidence = raised};
  add_places(symptom.places, Place::Part::source, raised.source);
  return symptom;
}

bool may_decline(const Space& space, const Case& subject) {
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    if (!tensor.present) continue;
    if (element_count(tensor.shape) == 0 || !is_contiguous(tensor) || tensor.layout.offset != 0 ||
        tensor.layout.shares || tensor.values.family == Family::non_finite ||
        tensor.dtype != dtypes_of(space.signature.tensors[i], subject.dtype)[0]) {
      return true;
    }
  }
  if (space.info.answer && !subject.circumstances.tiled) return false;
  return has_extreme_values(subject) || has_long_size(subject) || subject.circumstances.tiled ||
         subject.circumstances.fills_unused;
}

}  // namespace fusecheck
