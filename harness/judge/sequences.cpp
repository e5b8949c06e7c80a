#include "harness/judge/sequences.h"

#include <bit>

#include "harness/cases/generator.h"
#include "harness/judge/kernel_run.h"

namespace fusecheck {
namespace {

Case unrelated(const Space& space, Case other) {
  other.gradients.clear();
  other.circumstances.tiled.reset();
  for (TensorCase& tensor : other.arguments) {
    tensor.traits.clear();
    tensor.values = {.seed = tensor.values.seed + 1000};
  }
  resolve(space, other);
  return other;
}

// With every size doubled, as far as that stays cheap.
Case enlarged(const Space& space, Case other) {
  const double budget = 4096 + 32 * estimate_work(space, other);
  for (size_t size = other.sizes.size(); size-- > 0;) {
    std::optional<Case> larger = resized(space, other, size, 2 * other.sizes[size]);
    if (larger && estimate_work(space, *larger) <= budget) other = std::move(*larger);
  }
  return other;
}

bool have_same_bits(const Array& a, const Array& b) {
  return std::ranges::equal(a.values, b.values, {}, std::bit_cast<uint64_t, double>,
                            std::bit_cast<uint64_t, double>);
}

// The first output of a call that is different after another call.
std::optional<size_t> overwritten_output(const Trial& trial, const Inputs& first,
                                         const Inputs& second, const RunPlan& plan) {
  const auto call = trial.kernel.begin(first, plan, trial.instruction_budget);
  trial.progress.begin(Activity::unjudged);
  if (const Step step = call->forward(true); step.raised || step.fault) return std::nullopt;
  Results before;
  call->read_outputs(before);
  if (!run_kernel(trial, second, plan).results) return std::nullopt;
  Results after;
  call->read_outputs(after);
  for (size_t i = 0; i < call->describe_outputs().size(); ++i) {
    if (!have_same_bits(before[i], after[i])) return i;
  }
  return std::nullopt;
}

}  // namespace

bool call_neighbour(const Trial& trial, const Case& subject, int64_t step) {
  Case other = unrelated(trial.space, subject);
  if (!other.sizes.empty()) {
    const size_t size = subject.circumstances.schedule % other.sizes.size();
    other = resized(trial.space, other, size, std::max<int64_t>(other.sizes[size] + step, 1))
                .value_or(other);
  }
  if (const OrReason<Truth> truth = Truth::of(trial, other))
    run_kernel(trial, truth->inputs(), {.expected = &truth->outputs(), .unjudged = true});
  return trial.kernel.usable();
}

std::optional<Inputs> with_earlier_values(const Trial& trial, const Case& subject) {
  Case other = with_other_seeds(subject, 1);
  for (TensorCase& tensor : other.arguments) tensor.values.family = Family::normal;
  OrReason<Inputs> inputs = prepare_inputs(trial, other);
  if (!inputs || !std::ranges::equal(inputs->subject.arguments, subject.arguments, {},
                                     &TensorCase::layout, &TensorCase::layout))
    return std::nullopt;
  return static_cast<std::optional<Inputs>&&>(inputs);
}

std::optional<Symptom> try_replay(const Trial& trial, const Truth& truth, Tolerance& tolerance) {
  const OrReason<Inputs> larger =
      prepare_inputs(trial, enlarged(trial.space, unrelated(trial.space, truth.subject())));
  if (!larger) return std::nullopt;
  trial.progress.begin(Activity::forward);
  Replay replay;
  try {
    replay =
        trial.kernel.replay(truth.inputs(), *larger, {&truth.outputs()}, trial.instruction_budget);
  } catch (const std::bad_alloc&) {
    replay = {};  // two sets of arguments do not fit, which is not the kernel's fault
  }
  trial.progress.begin(Activity::reference);
  if (replay.error.empty() &&
      (!replay.results || tolerance.judge(*replay.results).mismatches.empty()))
    return std::nullopt;
  return Symptom{
      .kind = Kind::stream, .evidence = BadReplay{replay.error}, .costly = !trial.kernel.usable()};
}

std::optional<Symptom> try_held_outputs(const Trial& trial, const Truth& truth) {
  const OrReason<Inputs> second = prepare_inputs(trial, unrelated(trial.space, truth.subject()));
  std::optional<size_t> output;
  try {
    if (second)
      output = overwritten_output(trial, truth.inputs(), *second,
                                  {.expected = &truth.outputs(), .unjudged = true});
  } catch (const std::bad_alloc&) {
    output.reset();  // two sets of arguments do not fit
  }
  trial.progress.begin(Activity::reference);
  if (!output) return std::nullopt;
  return Symptom{.kind = Kind::metadata,
                 .tensors = {output_name(*output)},
                 .evidence = BadOutput{BadOutput::Flaw::reused}};
}

}  // namespace fusecheck
