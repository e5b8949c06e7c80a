#include "harness/judge/misuse.h"

#include <cmath>

#include "harness/checks/checks.h"
#include "harness/judge/judge.h"

namespace fusecheck {
namespace {

bool roughly_equal(const Results& got, const Results& truth, double share) {
  return std::ranges::equal(got, truth, [&](const Array& a, const Array& b) {
    double scale = 1;
    for (const double value : b.values) scale = std::max(scale, std::fabs(value));
    return std::ranges::equal(a.values, b.values, [&](double x, double y) {
      return !std::isfinite(y) || std::fabs(x - y) <= share * scale;
    });
  });
}

// As when the operation has a rounding step of its own, such as a cast to fp8.
bool rounding_explains(const Trial& trial, const Case& proper, const Results& got,
                       const Reference& reference) {
  if (!std::ranges::equal(got, reference.truth(), {}, &Array::shape, &Array::shape)) return false;
  const Judgement judgement = tolerance_for(trial, proper, reference, {}).judge(got);
  return judgement.mismatches.empty();
}

// The misuse is to blame only if the reference takes the proper call. A mistyped argument holds the
// proper one's values but for rounding, so `by_results` that call's truth applies, at its
// precision.
bool is_to_blame(const Trial& trial, Case proper, const KernelRun& run, bool by_results) {
  proper.misuse.reset();
  for (TensorCase& tensor : proper.arguments) tensor.requires_grad = false;
  resolve(trial.space, proper);
  Inputs inputs(proper);
  const std::optional<Reference> reference = prepared_reference(trial, inputs);
  if (!reference || !by_results) return reference.has_value();
  const double epsilon =
      std::max(limits_of(proper.dtype).epsilon, limits_of(Dtype::float32).epsilon);
  if (run.results && (roughly_equal(*run.results, reference->truth(), std::sqrt(epsilon)) ||
                      rounding_explains(trial, proper, *run.results, *reference)))
    return false;
  // A kernel that is wrong anyway has a finding of its own.
  return judge(trial.target, trial.space, {.subject = proper}, trial.progress).symptoms.empty();
}

}  // namespace

std::vector<Symptom> judge_misuse(const Trial& trial, const Inputs& inputs,
                                  const Reference* reference, const std::string& error) {
  const Misuse& misuse = *inputs.subject.misuse;
  if (reference != nullptr && misuse.dim) return {};  // it broadcasts, or the size is free
  const KernelRun run = run_kernel(trial, inputs, {});
  if (run.refused || run.status != Status::judged) return {};
  if (!is_to_blame(trial, inputs.subject, run, reference != nullptr && current_device().usable()))
    return {};
  Symptom symptom = misuse_symptom(inputs.subject, misuse,
                                   reference != nullptr ? "its results are wrong" : error);
  symptom.costly = !current_device().usable();
  return {symptom};
}

}  // namespace fusecheck
