#include "harness/judge/experiments.h"

#include <numeric>

#include "harness/checks/checks.h"

namespace fusecheck {
namespace {

using emulator::Suspicion;
using Indices = std::span<const size_t>;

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

bool matters(const Control& control, Indices chosen) {
  RunPlan plan = control.plan;
  // After a fault, the value that tells most is one that is a valid index.
  const bool faulted = control.wrong && !control.run.symptoms.empty();
  plan.experiment.fill =
      faulted ? 0 : (plan.poison.fresh == kOtherPoison ? Poison{}.fresh : kOtherPoison);
  for (const size_t index : chosen) {
    const emulator::Suspect& suspect = control.run.remarks.suspects[index];
    if (suspect.reversals.empty()) plan.experiment.sites.insert(suspect.site);
    for (const emulator::Reversal& reversal : suspect.reversals)
      plan.experiment.reversals.emplace(reversal.time, reversal);
  }
  return departs(control, run_kernel(control.trial, control.inputs, plan));
}

// The last of the fewest first suspects that matter together.
std::optional<size_t> culprit_among(const Control& control, Indices all) {
  if (all.empty()) return std::nullopt;
  if (!matters(control, all)) {
    // Their effects may cancel, which is worth a second look if something is wrong.
    return control.wrong && all.size() > 1 ? culprit_among(control, all.first(1)) : std::nullopt;
  }
  size_t enough = all.size();
  for (size_t too_few = 0; too_few + 1 < enough;) {
    const size_t middle = std::midpoint(too_few, enough);
    (matters(control, all.first(middle)) ? enough : too_few) = middle;
  }
  // After one reversal a run may take another course, in which the others mean nothing.
  const bool is_exact =
      enough == 1 || control.run.remarks.suspects[all[enough - 1]].reversals.empty();
  if (!is_exact && !matters(control, all.subspan(enough - 1, 1))) return std::nullopt;
  return matters(control, {}) ? std::nullopt : std::optional(all[enough - 1]);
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
  const std::vector<emulator::Suspect>& suspects = control.run.remarks.suspects;
  std::vector<size_t> sites;
  std::vector<size_t> races;
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (!suspects[i].weak || control.wrong)
      (suspects[i].reversals.empty() ? sites : races).push_back(i);
  }
  // Undefined values may hide one another, and then the last of them is named.
  std::ranges::stable_sort(sites, std::greater<>(), [&](size_t i) {
    return std::pair(suspects[i].weak, suspects[i].kind != Suspicion::race);
  });
  for (const Indices group : {Indices(sites), Indices(races)}) {
    if (const std::optional<size_t> culprit = culprit_among(control, group))
      return symptom_of(control.run.remarks, *culprit);
  }
  return std::nullopt;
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
