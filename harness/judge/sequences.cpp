#include "harness/judge/sequences.h"

#include "harness/calls/tensors.h"
#include "harness/cases/generator.h"
#include "harness/devices/guarded_allocator.h"
#include "harness/judge/device_tensors.h"
#include "harness/judge/wrappers.h"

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

// A forward pass with none of a run's checks, since those wait for the device.
struct BareCall {
  BareCall(const Trial& trial, const Inputs& inputs)
      : arguments(inputs.subject.arguments, inputs.arguments, argument_roles(trial.space), {}),
        call(trial.space, inputs.subject, arguments.tensors()) {
    current_device().synchronize();
    current_device().begin_call(false);
  }

  // Returns what it raised.
  std::string forward(const Callable& kernel) {
    try {
      call.forward(kernel);
      return "";
    } catch (const std::exception& error) {
      return message_of(error);
    }
  }

  DeviceTensors arguments;
  Call call;
};

// What went wrong, or nothing.
std::string replay(const Trial& trial, const Inputs& inputs, const Inputs& larger,
                   const Callable& kernel, Tolerance& tolerance) {
  Device& device = current_device();
  BareCall recorded(trial, inputs);
  device.begin_capture();
  const std::string raised = recorded.forward(kernel);
  if (const std::string refused = device.end_capture(); !raised.empty() || !refused.empty())
    return raised.empty() ? refused : raised;
  if (device.synchronize()) return "";

  BareCall(trial, larger).forward(trial.target.kernel);
  if (device.synchronize() || guarded_allocator().find_damage())
    return "";  // that is another case's finding
  guarded_allocator().poison_freed();
  if (std::string problem = device.replay_capture(); !problem.empty()) return problem;
  if (const std::optional<DeviceFault> fault = device.synchronize()) return fault->message;
  if (const std::optional<std::string> damage = guarded_allocator().find_damage()) return *damage;
  Results results;
  recorded.call.read_outputs(results);
  return tolerance.judge(results).mismatches.empty() ? "" : "the replay gives wrong results";
}

}  // namespace

bool call_neighbour(const Trial& trial, const Case& subject, int64_t step) {
  Case other = unrelated(trial.space, subject);
  if (!other.sizes.empty()) {
    const size_t size = subject.circumstances.schedule % other.sizes.size();
    other = resized(trial.space, other, size, std::max<int64_t>(other.sizes[size] + step, 1))
                .value_or(other);
  }
  Inputs inputs(other);
  if (const std::optional<Reference> reference = prepared_reference(trial, inputs))
    run_kernel(trial, inputs, {.expected = &reference->outputs(), .unjudged = true});
  return current_device().usable();
}

std::optional<Symptom> try_replay(const Trial& trial, const Inputs& inputs,
                                  const std::vector<OutputInfo>& expected, Tolerance& tolerance) {
  Inputs larger(enlarged(trial.space, unrelated(trial.space, inputs.subject)));
  if (!attempt_prepare(trial, larger).empty()) return std::nullopt;
  begin_run(trial, inputs.subject, {});
  guarded_allocator().keep_freed();
  trial.progress.phase = Phase::forward;
  std::string problem;
  try {
    problem =
        replay(trial, inputs, larger, kernel_for(trial, inputs.subject, {&expected}), tolerance);
  } catch (const std::bad_alloc&) {
    problem.clear();  // two sets of arguments do not fit, which is not the kernel's fault
  }
  trial.progress.phase = Phase::reference;
  if (problem.empty()) return std::nullopt;
  return Symptom{.kind = Kind::stream,
                 .summary = "forward cannot be replayed from a graph",
                 .subjects = {"graph"},
                 .details = {{"error", problem}},
                 .costly = !current_device().usable()};
}

}  // namespace fusecheck
