#include "harness/judge/follow_up.h"

namespace fusecheck {
namespace {

constexpr int kLossScaleHalvings = 8;

// The fewer elements a result has, the more often chance makes it suspect.
int draws_for(const Array& truth) {
  const size_t count = truth.values.size();
  return count >= 1024 ? 2 : (count >= 32 ? 4 : 8);
}

std::vector<Deviation> suspects_in(const Trial& trial, Case subject,
                                   const std::vector<OutputInfo>& expected, TensorCores cores) {
  subject.circumstances.backward_twice = false;
  Inputs inputs(std::move(subject));
  if (!current_device().usable() || !attempt_prepare(trial, inputs).empty()) return {};
  inputs.build_gradients();
  KernelRun run = run_kernel(trial, inputs, {.expected = &expected, .unjudged = true});
  if (!run.results || run.status != Status::judged || !run.symptoms.empty()) return {};
  if (trial.target.options.reference_sees_outputs) inputs.seen = outputs_among(*run.results);
  std::optional<Reference> reference;
  attempt_reference(trial, inputs, reference);
  if (!reference ||
      !std::ranges::equal(*run.results, reference->truth(), {}, &Array::shape, &Array::shape) ||
      reference->has_accidental_nan())
    return {};
  Tolerance tolerance = tolerance_for(trial, inputs.subject, *reference, cores);
  fill_optional_gradients(trial, tolerance, *run.results);
  const Judgement judgement = tolerance.judge(*run.results);
  std::vector<Deviation> suspects =
      suspect_results(inputs.subject, *run.results, judgement, tolerance);
  for (const Mismatch& mismatch : judgement.mismatches) {
    if (!mismatch.imprecise) suspects.push_back({mismatch.array, Deviation::Measure::edge});
  }
  return suspects;
}

bool confirms(const Deviation& again, const Deviation& first) {
  const bool both_slopes =
      again.measure == Deviation::Measure::slope && first.measure == Deviation::Measure::slope;
  return again.array == first.array && (!both_slopes || again.size * first.size > 0);
}

}  // namespace

std::vector<Deviation> suspect_results(const Case& subject, std::span<const Array> results,
                                       const Judgement& judgement, Tolerance& tolerance) {
  if (!judgement.discard.empty()) return {};
  std::vector<Deviation> suspects;
  if (has_ordinary_values(subject)) suspects = tolerance.judge_whole(results);
  for (const Deviation& near : judgement.near) {
    if (near.array < results.size() && !results[near.array].repeated &&
        std::ranges::count(suspects, near.array, &Deviation::array) == 0)
      suspects.push_back(near);
  }
  std::ranges::stable_sort(suspects, {}, &Deviation::array);
  return suspects;
}

FollowUp follow_up(const Trial& trial, const Case& subject, const Reference& reference,
                   TensorCores cores, std::vector<Deviation> suspects) {
  FollowUp result{std::move(suspects)};
  const auto needs_more = [&](const Deviation& suspect) {
    return result.draws < draws_for(reference.truth()[suspect.array]);
  };
  while (std::ranges::any_of(result.confirmed, needs_more)) {
    const std::vector<Deviation> again =
        suspects_in(trial, with_other_values(subject, ++result.draws), reference.outputs(), cores);
    std::erase_if(result.confirmed, [&](const Deviation& first) {
      return std::ranges::none_of(again,
                                  [&](const Deviation& other) { return confirms(other, first); });
    });
  }
  return result;
}

bool is_cured_by_loss_scaling(const Trial& trial, const Inputs& inputs, const Reference& reference,
                              const Results& results, const std::vector<Mismatch>& mismatches) {
  const auto overflows = [&](const Mismatch& mismatch) {
    const Array& got = results[mismatch.array];
    return mismatch.imprecise || (got.is_gradient && std::isfinite(mismatch.expected) &&
                                  !std::isfinite(got.values[mismatch.worst]));
  };
  if (inputs.subject.dtype != Dtype::float16 || has_ordinary_values(inputs.subject) ||
      std::ranges::all_of(mismatches, &Mismatch::imprecise) ||
      !std::ranges::all_of(mismatches, overflows) || !current_device().usable())
    return false;
  Inputs smaller = inputs;
  for (TensorCase& gradient : smaller.subject.gradients)
    gradient.values.scale = std::min<int64_t>(gradient.values.scale, 0) - kLossScaleHalvings;
  smaller.build_gradients();
  const KernelRun run =
      run_kernel(trial, smaller, {.expected = &reference.outputs(), .unjudged = true});
  if (!run.results || run.results->size() != results.size()) return false;
  return std::ranges::all_of(mismatches, [&](const Mismatch& mismatch) {
    return std::ranges::all_of((*run.results)[mismatch.array].values,
                               [](double value) { return std::isfinite(value); });
  });
}

}  // namespace fusecheck
