#include "harness/judge/experiments.h"

#include "harness/checks/checks.h"
#include "harness/emulator/checkers/confirmation.h"

namespace fusecheck {
namespace {

std::vector<Kind> kinds_in(const KernelRun& run) {
  std::vector<Kind> kinds;
  kinds.reserve(run.symptoms.size());
  for (const Symptom& symptom : run.symptoms) kinds.push_back(symptom.kind);
  return kinds;
}

// Whether a run ends otherwise than the control, by more than the order of a sum explains.
bool departs(const Control& control, const KernelRun& other) {
  const KernelRun& run = control.run;
  if (other.status != run.status) return false;
  if (kinds_in(other) != kinds_in(run) || other.results.has_value() != run.results.has_value())
    return true;
  if (!run.results || !other.results || !control.tolerance.differ(*other.results, *run.results))
    return false;
  // Judging may widen the bounds, so the runs are then compared again.
  const bool is_wrong = !control.tolerance.judge(*other.results).mismatches.empty();
  return (is_wrong || control.wrong) && control.tolerance.differ(*other.results, *run.results);
}

// After a fault, the value that tells most is a valid index. Arithmetic may turn any poison into
// NaN.
uint8_t telling_fill(const Control& control) {
  const KernelRun& run = control.run;
  if (control.wrong && (!run.symptoms.empty() || (run.results && count_nans(*run.results) > 0)))
    return 0;
  return control.plan.poison.fresh == kOtherPoison ? Poison{}.fresh : kOtherPoison;
}

Symptom symptom_of(const Remarks& remarks, size_t index) {
  const emulator::Suspect& suspect = remarks.suspects[index];
  Kind kind = kind_of(suspect.kind);
  if (kind == Kind::race && !remarks.split_barrier.empty()) kind = Kind::sync;
  const Phase phase = index < remarks.forward_suspects ? Phase::forward : Phase::backward;
  Symptom symptom{
      .kind = kind,
      .phase = phase,
      .evidence = DeviceReport{suspect.message, kind == Kind::sync ? remarks.split_barrier : ""}};
  add_places(symptom.places, Place::Part::source, suspect.source);
  add_places(symptom.places, Place::Part::other, suspect.other_source);
  return symptom;
}

Symptom late_inputs_symptom(const Kernel& kernel) {
  return {.kind = Kind::stream, .evidence = LateInputs{}, .costly = !kernel.usable()};
}

}  // namespace

std::optional<Symptom> try_suspects(const Control& control) {
  const auto departs_under = [&](const emulator::Experiment& experiment) {
    RunPlan plan = control.plan;
    plan.experiment = experiment;
    const KernelRun run = run_kernel(control.trial, control.inputs, plan);
    // With no reference, nothing says that another order of tickets gives worse results.
    const bool is_comparable = !experiment.hold || !control.trial.space.info.own_reference ||
                               run.remarks.turns == control.run.remarks.turns;
    return is_comparable && departs(control, run);
  };
  const Remarks& remarks = control.run.remarks;
  const std::optional<size_t> culprit =
      emulator::Confirmation(remarks.suspects, telling_fill(control), control.wrong, departs_under)
          .culprit();
  return culprit ? std::optional(symptom_of(remarks, *culprit)) : std::nullopt;
}

std::optional<Symptom> try_delay(const Control& control) {
  RunPlan plan = control.plan;
  plan.delayed = true;
  const KernelRun late = run_kernel(control.trial, control.inputs, plan);
  if (!departs(control, late)) return std::nullopt;
  // On its own stream, such a kernel may also go wrong by chance.
  plan = control.plan;
  plan.on_default_stream = true;
  if (control.trial.kernel.usable() &&
      departs(control, run_kernel(control.trial, control.inputs, plan)))
    return std::nullopt;
  return late_inputs_symptom(control.trial.kernel);
}

std::optional<Symptom> try_default_stream(const Control& control) {
  constexpr int rounds = 4;  // a race of another kind may mimic it now and then
  const auto is_right = [&](bool on_default_stream) {
    RunPlan plan = control.plan;
    plan.on_default_stream = on_default_stream;
    plan.delayed = !on_default_stream;
    const KernelRun run = run_kernel(control.trial, control.inputs, plan);
    return run.results && run.symptoms.empty() &&
           control.tolerance.judge(*run.results).mismatches.empty();
  };
  for (int round = 0; round < rounds; ++round) {
    if (!control.trial.kernel.usable() || !is_right(true) || is_right(false)) return std::nullopt;
  }
  return late_inputs_symptom(control.trial.kernel);
}

}  // namespace fusecheck
