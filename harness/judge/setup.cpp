#include "harness/judge/setup.h"

namespace fusecheck {
namespace {

// Any other narrower dtype is still a finding.
std::optional<Dtype> dtype_from_arguments(const Case& subject, Dtype dtype) {
  const bool is_given =
      dtype == subject.dtype ||
      any_tensor(subject, [&](const TensorCase& tensor) { return tensor.dtype == dtype; }) ||
      std::ranges::any_of(subject.scalars, [&](const NamedScalar& scalar) {
        return dtype_in(scalar.value) == dtype;
      });
  return is_given && is_rounded(dtype) ? std::optional(dtype) : std::nullopt;
}

}  // namespace

std::optional<KernelRun> look_at_outputs(Trial& trial, Inputs& inputs) {
  const bool sees = trial.judging().reference_sees_outputs;
  const bool narrows = trial.judging().wider_reference && !inputs.subject.misuse;
  if (!sees && !narrows) return std::nullopt;
  if (inputs.subject.misuse) return KernelRun{.status = Status::probed};
  KernelRun run = run_kernel(trial, inputs, {});
  if (!run.results) return run;
  Results outputs = run.output_values();
  trial.output_dtypes.clear();
  for (size_t i = 0; i < outputs.size() && narrows; ++i)
    trial.output_dtypes.push_back(dtype_from_arguments(inputs.subject, outputs[i].dtype));
  if (sees) inputs.seen = std::move(outputs);
  return std::nullopt;
}

}  // namespace fusecheck
