// The tasks that give no verdict on the kernel.
#include "harness/cases/work.h"
#include "harness/judge/judge.h"
#include "harness/judge/setup.h"

namespace fusecheck {
namespace {

// All of a sample must fit in one packet.
constexpr size_t kMaxValues = 8192;
constexpr size_t kMaxLimits = 64;

Sample sample_inputs(const Inputs& inputs) {
  Sample sample{.subject = inputs.subject};
  sample.arguments.resize(inputs.arguments.size());
  sample.gradients.resize(inputs.gradients.size());
  size_t count = 0;
  for_each_tensor(inputs.subject, [&](const TensorCase&, bool, size_t) { ++count; });
  for_each_tensor(inputs.subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
    std::vector<double> values =
        load_numbers((is_gradient ? inputs.gradients : inputs.arguments)[index], tensor.dtype);
    values.resize(std::min(values.size(), kMaxValues / count));
    (is_gradient ? sample.gradients : sample.arguments)[index] = std::move(values);
  });
  return sample;
}

OrReason<Inputs> inputs_for(Trial& trial, const Case& subject) {
  trial.instruction_budget = instruction_budget(estimate_work(trial.space, subject), false);
  OrReason<Inputs> inputs = prepare_inputs(trial, subject);
  if (!inputs || subject.circumstances.dry) return inputs;
  const std::optional<KernelRun> failed = look_at_outputs(trial, *inputs);
  if (!failed) return inputs;
  return failed->reason ? failed->reason : Reason{Why::no_outputs};
}

}  // namespace

Survey survey(Trial trial, const SurveyTask& task) {
  if (task.subject.circumstances.dry) return {};
  // The shapes do not depend on the dtypes that the kernel gives, so it need not run for them.
  OrReason<Inputs> inputs = trial.judging().reference_sees_outputs
                                ? inputs_for(trial, task.subject)
                                : prepare_inputs(trial, task.subject);
  const OrReason<Truth> truth =
      inputs ? Truth::of(trial, std::move(*inputs), task.measures >= Measures::effort)
             : inputs.reason;
  if (!truth) return {.status = Status::discarded, .reason = truth.reason};
  Survey found{.gradients = truth->subject().gradients, .effort = truth->effort()};
  for (const OutputInfo& output : truth->outputs()) found.output_shapes.push_back(output.shape);
  return found;
}

Sample sample(Trial trial, const SampleTask& task) {
  const OrReason<Inputs> inputs = inputs_for(trial, task.subject);
  if (!inputs) return {.failure = inputs.reason};
  if (task.subject.circumstances.dry) return sample_inputs(*inputs);
  const OrReason<Truth> truth = Truth::of(trial, *inputs);
  if (!truth) return sample_inputs(*inputs);
  Sample taken = sample_inputs(truth->inputs());
  for (const std::vector<double>& limits : truth->tolerance(task.tensor_cores).limits())
    taken.limits.push_back(limits.size() <= kMaxLimits ? limits
                                                       : std::vector{std::ranges::max(limits)});
  return taken;
}

void rehearse(Trial trial, const RehearseTask& task) {
  const Circumstances& run = task.subject.circumstances;
  if (run.tiled || run.dry || task.subject.misuse) return;
  OrReason<Inputs> inputs = inputs_for(trial, task.subject);
  if (!inputs) return;
  if (const OrReason<Truth> truth = Truth::of(trial, std::move(*inputs)))
    run_kernel(trial, truth->inputs(), {.expected = &truth->outputs(), .unjudged = true});
}

}  // namespace fusecheck
