#include "harness/judge/kernel_run.h"

#include <ATen/CPUGeneratorImpl.h>

#include <c10/util/ScopeExit.h>
#include "harness/calls/host.h"
#include "harness/calls/tensors.h"
#include "harness/checks/checks.h"
#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/devices/guarded_allocator.h"
#include "harness/judge/device_tensors.h"
#include "harness/judge/operator_guard.h"
#include "harness/judge/wrappers.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

// A write to one of these also changes another element or argument, so wrong results follow from
// it.
bool shares_elements(const std::vector<TensorCase>& tensors, size_t index) {
  const TensorCase& tensor = tensors[index];
  const auto is_alias = [&](const TensorCase& other) {
    return has_trait(other, TraitKind::aliased) &&
           other.layout.shares == static_cast<int64_t>(index);
  };
  return may_overlap(tensor) || std::ranges::any_of(tensors, is_alias);
}

class KernelRunner {
 public:
  KernelRunner(const Trial& trial, const Inputs& inputs, const RunPlan& plan)
      : trial_(trial),
        subject_(inputs.subject),
        plan_(plan),
        arguments_(subject_.arguments, inputs.arguments, argument_roles(trial.space), plan.poison),
        upstream_(subject_.gradients, inputs.gradients, gradient_roles(), plan.poison) {}

  KernelRun run() && {
    if (trial_.wants_digest) run_.digest = mix(arguments_.digest(), upstream_.digest());
    Call call(trial_.space, subject_, arguments_.tensors());
    current_device().synchronize();
    guarded_allocator().take_largest();
    if (subject_.circumstances.dry) {
      launch_only(call);
    } else if (forward(call) && has_backward(subject_)) {
      backward(call);
    }
    run_.largest_allocation = static_cast<int64_t>(guarded_allocator().take_largest());
    if (!comparable_) run_.results.reset();
    return std::move(run_);
  }

 private:
  std::vector<Role> gradient_roles() const {
    return std::vector(subject_.gradients.size(),
                       trial_.target.options.consumes_grads ? Role::consumed : Role::input);
  }

  void launch_only(Call& call) {
    if (step(Phase::forward, [&] { call.forward(trial_.target.kernel); }) &&
        trial_.space.info.backward)
      step(Phase::backward, [&] { call.backward(call.zero_gradients()); });
  }

  bool forward(Call& call) {
    if (!step(Phase::forward, [&] { call.forward(kernel_for(trial_, subject_, plan_)); }))
      return false;
    const std::vector<std::string> mutated = check_mutation("forward");
    if (plan_.expected == nullptr) {
      call.read_outputs(run_.results.emplace());
      return false;
    }
    const std::vector<OutputInfo> outputs = call.describe_outputs();
    run_.has_backward = std::ranges::any_of(outputs, &OutputInfo::differentiable);
    if (std::optional<Symptom> symptom = check_metadata(outputs, *plan_.expected)) {
      run_.symptoms.push_back(std::move(*symptom));
      return false;
    }
    if (std::optional<Symptom> symptom = check_aliases(outputs, *plan_.expected, mutated)) {
      run_.symptoms.push_back(std::move(*symptom));
    }
    call.read_outputs(run_.results.emplace());
    return true;
  }

  void backward(Call& call) {
    const auto is_consumed = [](const TensorParameter& tensor) {
      return tensor.role == Role::consumed;
    };
    const bool twice = subject_.circumstances.backward_twice &&
                       !trial_.target.options.consumes_grads &&
                       std::ranges::none_of(trial_.space.signature.tensors, is_consumed);
    for (int pass = 0; pass < (twice ? 2 : 1); ++pass) {
      repeating_ = pass == 1;
      if (!step(Phase::backward, [&] { call.backward(upstream_.tensors()); }) || !run_.results)
        return;
      const size_t first = run_.results->size();
      call.read_gradients(*run_.results);
      for (Array& array : std::span(*run_.results).subspan(first)) array.repeated = pass == 1;
      check_mutation("backward");
      if (mutated_) return;  // a second backward would start from other inputs
    }
  }

  // Runs one phase to its end on the device. Returns whether it went through.
  template <class F>
  bool step(Phase phase, F action) {
    trial_.progress.phase = plan_.unjudged ? Phase::unjudged : phase;
    ++trial_.progress.heartbeat;
    Device& device = current_device();
    if (plan_.delayed)
      device.hold_back((phase == Phase::forward ? arguments_ : upstream_).ranges());
    device.begin_call(phase == Phase::backward);
    std::optional<TargetError> error;
    std::optional<OperatorGuard> operators;
    if (strains_pytorch(subject_)) operators.emplace();
    try {
      action();
    } catch (const InputError&) {
      throw;
    } catch (const TargetError& thrown) {
      error = thrown;
    } catch (const std::exception& thrown) {
      error.emplace(message_of(thrown), "");
    } catch (...) {
      error.emplace("an exception that is not a std::exception", "");
    }
    const std::string gave_up = operators ? operators->gave_up : "";
    operators.reset();
    std::optional<DeviceFault> fault = device.synchronize();
    if (phase == Phase::forward) device.remarks.forward_suspects = device.remarks.suspects.size();
    if (device.remarks.unordered && !fault && !error && !repeating_) {
      run_.symptoms.push_back(
          fault_symptom(name_of(phase), Kind::stream, {.message = *device.remarks.unordered}));
    }
    if (!fault) {
      if (const auto damage = guarded_allocator().find_damage()) fault = {Kind::bounds, *damage};
    }
    if (guarded_allocator().exhausted()) throw std::bad_alloc();
    if (error && !gave_up.empty() && (!fault || fault->kind == Kind::launch)) {
      run_.status = Status::discarded;
      run_.reason = "PyTorch's own " + gave_up + " cannot take it: " + error->what();
      comparable_ = false;
    } else if (fault) {
      note_fault(name_of(phase), *fault);
    } else if (error) {
      note_exception(phase, *error);
    }
    return !fault && !error;
  }

  void note_fault(const std::string& phase, const DeviceFault& fault) {
    comparable_ = comparable_ && current_device().usable();
    if (fault.kind) {
      run_.symptoms.push_back(fault_symptom(phase, *fault.kind, fault));
      run_.symptoms.back().costly |= !current_device().usable();
    } else {
      run_.status = Status::unsupported;
      run_.reason = fault.message;
    }
  }

  void note_exception(Phase phase, const TargetError& error) {
    const std::string message = error.what();
    Symptom symptom = error.bad_result ? Symptom{Kind::metadata, "forward " + message, {"forward"}}
                                       : exception_symptom(name_of(phase), message);
    if (!error.source.empty()) symptom.details.push_back({"source", error.source});
    // PyTorch's own operations refuse a second backward too, once a saved tensor has changed.
    if (repeating_ && symptom.kind == Kind::rejected) return;
    run_.refused = phase == Phase::forward && symptom.kind == Kind::rejected;
    if (run_.refused) run_.reason = message;
    if (run_.refused && may_decline(trial_.space, subject_)) {
      run_.status = Status::declined;
    } else {
      run_.symptoms.push_back(std::move(symptom));
    }
  }

  // Returns the names of what changed.
  std::vector<std::string> check_mutation(const std::string& phase) {
    std::vector<std::string> names;
    for (DeviceTensors* tensors : {&arguments_, &upstream_}) {
      const bool is_upstream = tensors == &upstream_;
      const std::vector<TensorCase>& described =
          is_upstream ? subject_.gradients : subject_.arguments;
      if (is_upstream && phase == "forward") continue;
      Symptom symptom{Kind::mutation};
      for (const Change& change : tensors->find_changes()) {
        const std::string name = is_upstream ? "upstream gradient " + std::to_string(change.tensor)
                                             : described[change.tensor].name;
        if (!contains(symptom.subjects, name)) symptom.subjects.push_back(name);
        if (symptom.details.empty()) {
          symptom.details = {{"changed", change.description}};
          if (!change.source.empty()) symptom.details.push_back({"source", change.source});
        }
        // No caller can keep a zero stride out of a gradient, so what follows from it is news.
        if (!is_upstream && shares_elements(described, change.tensor)) comparable_ = false;
        names.push_back(name);
      }
      if (symptom.subjects.empty()) continue;
      symptom.summary = phase + " overwrites " + join(symptom.subjects, " and ");
      run_.symptoms.push_back(std::move(symptom));
      mutated_ = true;
    }
    return names;
  }

  const Trial& trial_;
  const Case& subject_;
  const RunPlan& plan_;
  DeviceTensors arguments_;
  DeviceTensors upstream_;
  KernelRun run_;
  bool comparable_ = true;
  bool mutated_ = false;
  bool repeating_ = false;  // in a second backward
};

}  // namespace

std::vector<Role> argument_roles(const Space& space) {
  std::vector<Role> roles;
  roles.reserve(space.signature.tensors.size());
  for (const TensorParameter& parameter : space.signature.tensors) roles.push_back(parameter.role);
  return roles;
}

void begin_run(const Trial& trial, const Case& subject, const RunPlan& plan) {
  Device& device = current_device();
  device.settings = {subject.circumstances,     plan.poison,     trial.instruction_budget,
                     &trial.progress.heartbeat, plan.experiment, plan.on_default_stream};
  device.settings.circumstances.schedule += plan.attempt;
  device.remarks = {};
  device.configure();
  // A random kernel then repeats with its case.
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  generator.set_current_seed(device.settings.circumstances.schedule);
  guarded_allocator().begin_run(device.settings.circumstances.placement, plan.poison);
  if (subject.circumstances.tiled || (subject.circumstances.dry && device.checks_bounds()))
    guarded_allocator().allow_large();
}

KernelRun run_kernel(const Trial& trial, const Inputs& inputs, const RunPlan& plan) {
  begin_run(trial, inputs.subject, plan);
  // Billions of elements need as much patience as a compile.
  const int patience = inputs.subject.circumstances.tiled && !plan.unjudged ? 1 : 0;
  trial.progress.compiling += patience;
  const auto restore = c10::make_scope_exit([&] { trial.progress.compiling -= patience; });
  KernelRun run;
  try {
    run = KernelRunner(trial, inputs, plan).run();
  } catch (const std::bad_alloc&) {
    run = {.status = Status::discarded, .reason = "the case needs too much device memory"};
  }
  run.remarks = current_device().remarks;
  trial.progress.phase = Phase::reference;
  ++trial.progress.heartbeat;
  return run;
}

}  // namespace fusecheck
