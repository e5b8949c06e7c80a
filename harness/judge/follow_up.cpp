#include "harness/judge/follow_up.h"

#include <cmath>

#include "harness/judge/kernel_run.h"

namespace fusecheck {
namespace {

constexpr int kLossScaleHalvings = 8;

// The fewer elements carry a result, the more often chance makes it suspect. Normal values count
// as many as they are, and a softmax with one winner in each row as its rows.
int draws_for(const Array& truth) {
  double squares = 0;
  double fourths = 0;
  for (const double value : truth.values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    fourths += value * value * value * value;
  }
  const double count =
      std::min(static_cast<double>(truth.values.size()), 3 * squares * squares / fourths);
  return count >= 1024 ? 2 : (count >= 32 ? 4 : 8);
}

std::vector<Deviation> suspects_in(const Trial& trial, Case subject,
                                   const std::vector<OutputInfo>& expected, TensorCores cores) {
  subject.circumstances.backward_twice = false;
  if (!trial.kernel.usable()) return {};
  OrReason<Inputs> prepared = prepare_inputs(trial, subject);
  if (!prepared) return {};
  Inputs inputs = with_gradients(std::move(*prepared), subject.gradients);
  KernelRun run = run_kernel(trial, inputs, {.expected = &expected, .unjudged = true});
  if (!run.results || run.status != Status::judged || !run.symptoms.empty()) return {};
  if (trial.judging().reference_sees_outputs) inputs.seen = run.output_values();
  const OrReason<Truth> truth = Truth::of(trial, std::move(inputs));
  if (!truth ||
      !std::ranges::equal(*run.results, truth->results(), {}, &Array::shape, &Array::shape) ||
      truth->has_accidental_nan())
    return {};
  Tolerance tolerance = truth->tolerance(cores);
  fill_optional_gradients(trial, tolerance, *run.results);
  const Judgement judgement = tolerance.judge(*run.results);
  std::vector<Deviation> suspects =
      suspect_results(truth->subject(), *run.results, judgement, tolerance);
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
  if (judgement.discard != Why::none) return {};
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

FollowUp follow_up(const Trial& trial, const Truth& truth, TensorCores cores,
                   std::vector<Deviation> suspects) {
  FollowUp result{std::move(suspects)};
  const auto needs_more = [&](const Deviation& suspect) {
    return result.draws < draws_for(truth.results()[suspect.array]);
  };
  while (std::ranges::any_of(result.confirmed, needs_more)) {
    const std::vector<Deviation> again = suspects_in(
        trial, with_other_values(truth.subject(), ++result.draws), truth.outputs(), cores);
    std::erase_if(result.confirmed, [&](const Deviation& first) {
      return std::ranges::none_of(again,
                                  [&](const Deviation& other) { return confirms(other, first); });
    });
  }
  return result;
}

bool is_cured_by_loss_scaling(const Trial& trial, const Truth& truth, const Results& results,
                              const std::vector<Mismatch>& mismatches) {
  const auto overflows = [&](const Mismatch& mismatch) {
    const Array& got = results[mismatch.array];
    return mismatch.imprecise || (got.is_gradient && std::isfinite(mismatch.expected) &&
                                  !std::isfinite(got.values[mismatch.worst]));
  };
  if (truth.subject().dtype != Dtype::float16 || has_ordinary_values(truth.subject()) ||
      std::ranges::all_of(mismatches, &Mismatch::imprecise) ||
      !std::ranges::all_of(mismatches, overflows) || !trial.kernel.usable())
    return false;
  std::vector<TensorCase> smaller = truth.subject().gradients;
  for (TensorCase& gradient : smaller)
    gradient.values.scale = std::min<int64_t>(gradient.values.scale, 0) - kLossScaleHalvings;
  const KernelRun run = run_kernel(trial, with_gradients(truth.inputs(), std::move(smaller)),
                                   {.expected = &truth.outputs(), .unjudged = true});
  if (!run.results || run.results->size() != results.size()) return false;
  return std::ranges::all_of(mismatches, [&](const Mismatch& mismatch) {
    return std::ranges::all_of((*run.results)[mismatch.array].values,
                               [](double value) { return std::isfinite(value); });
  });
}

}  // namespace fusecheck
