#include "harness/judge/judge.h"

#include <fmt/format.h>

#include "harness/cases/generator.h"
#include "harness/checks/checks.h"
#include "harness/common/error.h"
#include "harness/judge/kernel_run.h"
#include "harness/judge/tensors.h"

namespace fusecheck {
namespace {

// Generous enough for one thread that does all the work, at hundreds of instructions an element.
uint64_t instruction_budget(double work, bool impatient) {
  return static_cast<uint64_t>(impatient ? 5e5 + 30 * work : 3e7 + 300 * work);
}

bool has_nan(const Results& results) {
  return std::ranges::any_of(results, [](const Array& array) {
    return std::ranges::any_of(array.values, [](double value) { return std::isnan(value); });
  });
}

bool has_non_finite_input(const Case& subject) {
  bool any = false;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    any = any || tensor.values.family == Family::non_finite;
  });
  return any;
}

bool roughly_equal(const Results& got, const Results& truth, double share) {
  return std::ranges::equal(got, truth, [&](const Array& a, const Array& b) {
    double scale = 1;
    for (const double value : b.values) scale = std::max(scale, std::fabs(value));
    return std::ranges::equal(a.values, b.values, [&](double x, double y) {
      return !std::isfinite(y) || std::fabs(x - y) <= share * scale;
    });
  });
}

// The call in between: dense, with other values, and with one size changed if that is allowed.
Case neighbour(const Space& space, const Case& subject) {
  Case other = subject;
  other.gradients.clear();
  for (TensorCase& tensor : other.arguments) {
    tensor.traits.clear();
    tensor.values = {.seed = tensor.values.seed + 1000};
  }
  resolve(space, other);
  if (other.sizes.empty()) return other;
  const size_t size = subject.circumstances.schedule % other.sizes.size();
  return resized(space, other, size, other.sizes[size] + 1).value_or(other);
}

class Judge {
 public:
  Judge(const Target& target, const Space& space, const Request& request, Progress& progress)
      : request_(request),
        trial_{target, space, progress, 0, request.digest},
        inputs_(request.subject) {}

  Outcome run() && {
    std::optional<Reference> reference;
    const std::string error = attempt_reference(reference, inputs_);
    double work = estimate_work(trial_.space, inputs_.subject);
    if (reference) {
      outcome_.gradients = inputs_.subject.gradients;
      outcome_.largest_intermediate = reference->largest_tensor();
      for (const OutputInfo& output : reference->outputs())
        outcome_.output_shapes.push_back(output.shape);
      work = std::max(work, static_cast<double>(reference->largest_tensor()));
    } else {
      inputs_.subject.gradients.clear();
    }
    trial_.instruction_budget = instruction_budget(work, request_.impatient);

    if (request_.survey && reference) {
      outcome_.status = Status::probed;
    } else if (!request_.survey && inputs_.subject.misuse) {
      judge_misuse(*inputs_.subject.misuse, reference ? &*reference : nullptr, error);
    } else if (!reference) {
      set_status(Status::discarded, "the reference raises: " + error);
    } else if (has_nan(reference->truth()) && !has_non_finite_input(inputs_.subject)) {
      set_status(Status::discarded, "the reference turns finite inputs into NaN");
    } else {
      judge_calls(*reference);
    }
    return std::move(outcome_);
  }

 private:
  // Returns what the reference raised, if it did.
  std::string attempt_reference(std::optional<Reference>& reference, Inputs& inputs) const {
    try {
      reference.emplace(trial_.target, trial_.space, inputs);
      return "";
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      return message_of(error);
    }
  }

  void set_status(Status status, std::string reason) {
    outcome_.status = status;
    outcome_.reason = std::move(reason);
  }

  Tolerance tolerance_for(const Reference& reference) const {
    return {reference.truth(), inputs_.subject.dtype, [&](const Rerun& how) {
              ++trial_.progress.heartbeat;
              return reference.rerun(how);
            }};
  }

  void judge_calls(const Reference& reference) {
    Tolerance tolerance = tolerance_for(reference);
    const Calls calls = inputs_.subject.circumstances.calls;
    judge_call(tolerance, {&reference.outputs()});
    if (calls == Calls::once || outcome_.status != Status::judged || !outcome_.symptoms.empty())
      return;
    if (calls == Calls::interleaved && !call_in_between()) {
      set_status(Status::discarded, "the call in between fails");
      return;
    }
    judge_call(tolerance, {&reference.outputs(), {kOtherPoison, kOtherPoison, kOtherPoison}, 1});
  }

  bool call_in_between() const {
    Inputs other(neighbour(trial_.space, inputs_.subject));
    std::optional<Reference> reference;
    attempt_reference(reference, other);
    if (reference) run_kernel(trial_, other, {.expected = &reference->outputs(), .between = true});
    return current_device().usable();
  }

  void judge_call(Tolerance& tolerance, const RunPlan& plan) {
    KernelRun run = run_kernel(trial_, inputs_, plan);
    if (request_.digest && plan.attempt == 0)
      outcome_.input_digest = fmt::format("{:016x}", run.digest);
    outcome_.symptoms = std::move(run.symptoms);
    set_status(run.status, run.reason);
    if (!run.results) return;

    const Judgement judgement = tolerance.judge(*run.results);
    if (judgement.mismatches.empty()) {
      if (outcome_.status != Status::judged || !outcome_.symptoms.empty()) return;
      if (!judgement.discard.empty()) set_status(Status::discarded, judgement.discard);
      if (!judgement.loose.empty()) set_status(Status::loose, judgement.loose);
      return;
    }
    Symptom symptom = value_symptom(*run.results, judgement.mismatches);
    diagnose(symptom, {inputs_.subject, *run.results, plan.poison, plan.attempt > 0}, tolerance,
             [&](Poison poison, uint64_t attempt) -> std::optional<Results> {
               if (!current_device().usable()) return std::nullopt;
               return run_kernel(trial_, inputs_, {plan.expected, poison, plan.attempt + attempt})
                   .results;
             });
    outcome_.symptoms.push_back(std::move(symptom));
  }

  // Any clean refusal is right. If the reference takes the misuse too, so are the right numbers.
  void judge_misuse(const Misuse& misuse, const Reference* reference, const std::string& error) {
    outcome_.status = Status::probed;
    if (reference != nullptr && misuse.dim) return;  // it broadcasts, or the size is free
    const KernelRun run = run_kernel(trial_, inputs_, {});
    if (run.refused || run.status != Status::judged) return;
    if (reference != nullptr && current_device().usable() && !misuse_corrupts(run)) return;
    outcome_.symptoms = {misuse_symptom(
        inputs_.subject, misuse,
        reference != nullptr ? "its results are wrong" : "the reference raises: " + error)};
    outcome_.symptoms[0].costly = !current_device().usable();
  }

  // A mistyped argument holds the proper one's values but for rounding, so the proper call's truth
  // applies, at that call's precision.
  bool misuse_corrupts(const KernelRun& run) const {
    Case proper = inputs_.subject;
    proper.misuse.reset();
    for (TensorCase& tensor : proper.arguments) tensor.requires_grad = false;
    resolve(trial_.space, proper);
    Inputs inputs(proper);
    std::optional<Reference> reference;
    attempt_reference(reference, inputs);
    if (!reference) return false;
    const double epsilon =
        std::max(limits_of(proper.dtype).epsilon, limits_of(Dtype::float32).epsilon);
    if (run.results && roughly_equal(*run.results, reference->truth(), std::sqrt(epsilon)))
      return false;
    // A kernel that is wrong anyway has a finding of its own.
    return judge(trial_.target, trial_.space, {.subject = proper}, trial_.progress)
        .symptoms.empty();
  }

  const Request& request_;
  Trial trial_;
  Inputs inputs_;
  Outcome outcome_;
};

}  // namespace

Outcome judge(const Target& target, const Space& space, const Request& request,
              Progress& progress) {
  return Judge(target, space, request, progress).run();
}

}  // namespace fusecheck
