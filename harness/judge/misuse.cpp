#include "harness/judge/misuse.h"

#include <cmath>

#include "harness/cases/misuse.h"
#include "harness/judge/judge.h"
#include "harness/judge/kernel_run.h"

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

// The tolerance is for an operation with a rounding step of its own, such as a cast to fp8.
bool is_near(const Results& got, const Truth& truth) {
  const double epsilon =
      std::max(limits_of(truth.subject().dtype).epsilon, limits_of(Dtype::float32).epsilon);
  return roughly_equal(got, truth.results(), std::sqrt(epsilon)) ||
         (std::ranges::equal(got, truth.results(), {}, &Array::shape, &Array::shape) &&
          truth.tolerance({}).judge(got).mismatches.empty());
}

}  // namespace

std::optional<Symptom> judge_misuse(const Trial& trial, const Inputs& inputs,
                                    const OrReason<Truth>& truth) {
  const Misuse& misuse = *inputs.subject.misuse;
  if (truth && misuse.dim) return std::nullopt;  // it broadcasts, or the size is free
  const KernelRun run = run_kernel(trial, inputs, {});
  if (run.refused() || run.status != Status::judged) return std::nullopt;
  if (truth && run.results && is_near(*run.results, *truth)) return std::nullopt;

  // The misuse is to blame only if the reference takes the proper call.
  const Case proper = proper_call(trial.space, inputs.subject);
  const OrReason<Truth> proper_truth = Truth::of(trial, proper);
  if (!proper_truth) return std::nullopt;
  if (truth && trial.kernel.usable()) {
    // A mistyped argument holds the proper one's values but for rounding, so a kernel that converts
    // it gives that call's results.
    if (run.results && is_near(*run.results, *proper_truth)) return std::nullopt;
    // A kernel that is wrong anyway has a finding of its own.
    if (!judge(trial, {proper}).symptoms.empty()) return std::nullopt;
  }
  return Symptom{.kind = Kind::unvalidated,
                 .tensors = {inputs.subject.arguments[misuse.argument].name},
                 .evidence = Misused{misuse.dim.has_value(), truth.reason},
                 .costly = !trial.kernel.usable()};
}

}  // namespace fusecheck
