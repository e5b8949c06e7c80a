#include "harness/judge/judge.h"

#include "harness/cases/tiling.h"
#include "harness/cases/work.h"
#include "harness/judge/attribution.h"
#include "harness/judge/calls.h"
#include "harness/judge/large.h"
#include "harness/judge/misuse.h"
#include "harness/judge/setup.h"

namespace fusecheck {
namespace {

constexpr int64_t kFewestRealMultiprocessors = 16;  // in the smallest part of an H100

Outcome outcome_of(KernelRun run) {
  return {run.status, std::move(run.reason), std::move(run.symptoms)};
}

Outcome judge_tiled(const Trial& trial, const Truth& truth, const JudgeOptions& options) {
  Outcome outcome{Status::discarded, {Why::cannot_tile}};
  for (const int64_t elements : tensors_to_lengthen(trial, truth)) {
    const int64_t tiles = tile_count(elements);
    outcome = trial.kernel.is_emulated() ? outcome_of(check_addresses(trial, truth, elements))
                                         : judge_calls(trial, truth, options, tiles);
    outcome.tiles = tiles;
    if (!outcome.symptoms.empty() || !trial.kernel.usable()) break;
  }
  return outcome;
}

Outcome judge_misused(const Trial& trial, const Inputs& inputs, bool metered) {
  const OrReason<Truth> truth = Truth::of(trial, inputs, metered);
  Outcome outcome{Status::probed};
  if (std::optional<Symptom> symptom = judge_misuse(trial, inputs, truth))
    outcome.symptoms.push_back(std::move(*symptom));
  if (truth) outcome.effort = truth->effort();
  return outcome;
}

Outcome judge_against(const Trial& trial, const Truth& truth, const JudgeOptions& options) {
  if (!has_non_finite_values(truth.subject()) && truth.has_accidental_nan())
    return {Status::discarded, {Why::accidental_nan}};
  return truth.subject().circumstances.tiled ? judge_tiled(trial, truth, options)
                                             : judge_calls(trial, truth, options);
}

Outcome judge_case(Trial trial, const Case& subject, const JudgeOptions& options) {
  const bool short_hang_limit = options.occasion == Occasion::shrinking;
  const bool metered = options.measures >= Measures::effort;
  const double work = estimate_work(trial.space, subject);
  trial.instruction_budget = instruction_budget(work, short_hang_limit);
  trial.waits_once = options.waits_once;
  trial.wants_digest = options.occasion == Occasion::replay;

  OrReason<Inputs> inputs = prepare_inputs(trial, subject);
  const bool only_probes = subject.misuse || subject.circumstances.dry;
  if (!inputs) return {only_probes ? Status::probed : Status::discarded, inputs.reason};
  if (subject.circumstances.task_size) return judge_task_size(trial, *inputs);
  if (subject.circumstances.dry) return outcome_of(check_launches(trial, *inputs));
  if (std::optional<KernelRun> failed = look_at_outputs(trial, *inputs))
    return outcome_of(std::move(*failed));
  if (subject.misuse) return judge_misused(trial, *inputs, metered);

  const OrReason<Truth> truth = Truth::of(trial, std::move(*inputs), metered);
  if (!truth)
    return trial.reference.take_failure().value_or(Outcome{Status::discarded, truth.reason});
  trial.instruction_budget = instruction_budget(
      std::max(work, static_cast<double>(truth->effort().largest_tensor)), short_hang_limit);
  Outcome outcome = judge_against(trial, *truth, options);
  if (trial.space.info.answer) attribute(trial, *truth, outcome);
  outcome.gradients = truth->subject().gradients;
  outcome.effort = truth->effort();
  return outcome;
}

// No GPU has so few multiprocessors, so a wrapper need not find a whole cluster among them.
bool may_lack_multiprocessors(const Trial& trial, const Case& subject, const Outcome& outcome) {
  return subject.circumstances.multiprocessors < kFewestRealMultiprocessors &&
         trial.kernel.remarks().counted_multiprocessors &&
         std::ranges::any_of(
             outcome.symptoms,
             [](const Symptom& symptom) {
               return symptom.kind == Kind::launch || symptom.kind == Kind::rejected;
             });
}

}  // namespace

Outcome judge(const Trial& trial, const JudgeTask& task) {
  Outcome outcome = judge_case(trial, task.subject, task.options);
  Case larger = task.subject;
  int64_t& count = larger.circumstances.multiprocessors;
  if (may_lack_multiprocessors(trial, task.subject, outcome)) count = kFewestRealMultiprocessors;
  // Blocks that wait for one another may all fit on the real GPU.
  if (!outcome.symptoms.empty())
    count = std::max(count, trial.kernel.remarks().real_multiprocessors);
  if (count == task.subject.circumstances.multiprocessors) return outcome;
  return judge_case(trial, larger, task.options);
}

}  // namespace fusecheck
