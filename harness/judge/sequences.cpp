#include "harness/judge/sequences.h"

#include <bit>

#include "harness/cases/history.h"
#include "harness/cases/work.h"
#include "harness/judge/kernel_run.h"

namespace fusecheck {
namespace {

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

}  // namespace

EarlierCalls::EarlierCalls(const Trial& trial, const Case& subject) {
  for (const EarlierCall& call : subject.history) {
    if (!trial.kernel.usable() || trial.judging().reference_sees_outputs) return;
    OrReason<Truth> truth = Truth::of(trial, earlier_case(trial.space, subject, call));
    if (!truth) continue;
    Held& held = held_.emplace_back(Held{std::move(*truth)});
    const KernelRun run =
        run_kernel(trial, held.truth.inputs(),
                   {.expected = &held.truth.outputs(), .unjudged = true, .holds = true});
    if (!run.results || !run.symptoms.empty() || run.status != Status::judged) continue;
    held.call = run.call;
    held.results = run.call->held_results();
  }
}

std::optional<Symptom> EarlierCalls::find_overwritten() const {
  for (const auto& [truth, call, before] : held_) {
    if (!call) continue;
    const Results after = call->held_results();
    const auto changed = std::ranges::mismatch(before, after, have_same_bits).in1;
    if (changed == before.end()) continue;
    return Symptom{.kind = Kind::metadata,
                   .phase = changed->is_gradient ? Phase::backward : Phase::forward,
                   .tensors = {changed->is_gradient ? gradient_name(changed->name) : changed->name},
                   .evidence = BadOutput{BadOutput::Flaw::reused}};
  }
  return std::nullopt;
}

// The state is the reference's, so that a wrong one is blamed on the call that has left it.
void carry_state(const Trial& trial, Inputs& inputs) {
  const Case& subject = inputs.subject;
  if (subject.history.empty() || subject.history.back().differs != EarlierCall::Differs::state)
    return;
  const OrReason<Truth> truth =
      Truth::of(trial, earlier_case(trial.space, subject, subject.history.back()));
  for (size_t i = 0; i < subject.arguments.size() && truth; ++i) {
    const TensorCase& tensor = subject.arguments[i];
    const auto left = std::ranges::find(truth->results(), tensor.name, &Array::name);
    if (trial.space.signature.tensors[i].role != Role::inout || left == truth->results().end() ||
        left->shape != tensor.shape || tensor.domain.kind != DomainKind::real)
      continue;
    const double largest = limits_of(tensor.dtype).largest;
    for (size_t n = 0; n < left->values.size(); ++n) {
      if (std::fabs(left->values[n]) <= largest)
        store_number(left->values[n], tensor.dtype,
                     &inputs.arguments[i][n * size_of(tensor.dtype)]);
    }
  }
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
      prepare_inputs(trial, enlarged(trial.space, earlier_case(trial.space, truth.subject(), {})));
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

}  // namespace fusecheck
