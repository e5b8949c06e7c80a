#include "harness/judge/judge.h"

#include <fmt/format.h>

#include "harness/api/registry.h"
#include "harness/cases/generator.h"
#include "harness/checks/checks.h"
#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/judge/experiments.h"
#include "harness/judge/sample.h"
#include "harness/judge/tensors.h"
#include "harness/worker/host.h"

namespace fusecheck {
namespace {

constexpr uint64_t kCasesPerDelay = 8;
constexpr uint64_t kThriftyCasesPerDelay = 256;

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

std::string describe_error(const std::exception& error) {
  const auto* placed = dynamic_cast<const TargetError*>(&error);
  return message_of(error) +
         (placed != nullptr && !placed->source.empty() ? ", at " + placed->source : "");
}

// Returns what the step raised, if it did.
template <class F>
std::string attempt(const std::string& name, F step) {
  try {
    step();
    return "";
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    return name + " raises: " + describe_error(error);
  }
}

Results outputs_among(Results results) {
  std::erase_if(results, [](const Array& array) { return !array.name.starts_with("output "); });
  return results;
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
        inputs_(request.subject) {
    outcome_.tf32 = request.tf32;
  }

  Outcome run() && {
    double work = estimate_work(trial_.space, inputs_.subject);
    trial_.instruction_budget = instruction_budget(work, request_.impatient);
    std::string error = attempt_prepare(inputs_);
    if (!error.empty()) {
      set_status(inputs_.subject.misuse ? Status::probed : Status::discarded, error);
      return std::move(outcome_);
    }
    if (sees_outputs() && !look_at_outputs()) return std::move(outcome_);
    std::optional<Reference> reference;
    error = attempt_reference(reference, inputs_);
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

    if (request_.sample) {
      outcome_.sample = sample_inputs(inputs_);
      if (reference) sample_limits(tolerance_for(*reference).limits(), outcome_.sample);
    } else if (request_.survey && reference) {
      outcome_.status = Status::probed;
    } else if (!request_.survey && inputs_.subject.misuse) {
      judge_misuse(*inputs_.subject.misuse, reference ? &*reference : nullptr, error);
    } else if (!reference) {
      set_status(Status::discarded, error);
    } else if (has_nan(reference->truth()) && !has_non_finite_input(inputs_.subject)) {
      set_status(Status::discarded, "the reference turns finite inputs into NaN");
    } else {
      judge_calls(*reference);
    }
    return std::move(outcome_);
  }

 private:
  bool sees_outputs() const { return trial_.target.options.reference_sees_outputs; }

  std::string attempt_prepare(Inputs& inputs) const {
    return attempt("prepare", [&] { inputs.prepare(trial_.target, trial_.space); });
  }

  std::string attempt_reference(std::optional<Reference>& reference, Inputs& inputs) const {
    return attempt("the reference",
                   [&] { reference.emplace(trial_.target, trial_.space, inputs); });
  }

  // Runs forward for the reference's sake. Returns whether there are outputs to show it.
  bool look_at_outputs() {
    outcome_.status = Status::probed;
    if (inputs_.subject.misuse) return false;
    Inputs forward_only = inputs_;
    forward_only.subject.gradients.clear();
    KernelRun run = run_kernel(trial_, forward_only, {});
    set_status(run.status, run.reason);
    if (run.results) {
      inputs_.seen = outputs_among(*run.results);
    } else if (!request_.survey) {
      outcome_.symptoms = std::move(run.symptoms);
    }
    return run.results.has_value();
  }

  void set_status(Status status, std::string reason) {
    outcome_.status = status;
    outcome_.reason = std::move(reason);
  }

  Tolerance tolerance_for(const Reference& reference) const {
    const Options& options = trial_.target.options;
    return {reference.truth(), inputs_.subject.dtype,
            [&](const Rerun& how) {
              ++trial_.progress.heartbeat;
              return reference.rerun(how, product_epsilon(options, outcome_.tf32));
            },
            options.rtol};
  }

  void judge_calls(const Reference& reference) {
    Tolerance tolerance = tolerance_for(reference);
    const Calls calls = sees_outputs() ? Calls::once : inputs_.subject.circumstances.calls;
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
    if (attempt_prepare(other).empty()) attempt_reference(reference, other);
    if (reference) run_kernel(trial_, other, {.expected = &reference->outputs(), .between = true});
    return current_device().usable();
  }

  void judge_call(Tolerance& tolerance, const RunPlan& plan) {
    KernelRun run = run_kernel(trial_, inputs_, plan);
    if (request_.digest && plan.attempt == 0)
      outcome_.input_digest = fmt::format("{:016x}", run.digest);
    outcome_.symptoms = run.symptoms;
    set_status(run.status, run.reason);
    outcome_.tf32 = outcome_.tf32 || run.remarks.tf32;
    if (run.results && sees_outputs()) {
      judge_random_results(*run.results);
    } else {
      const bool wrong = run.results && judge_results(*run.results, tolerance);
      if (!experiment(run, tolerance, plan, wrong) && wrong)
        diagnose_results(*run.results, tolerance, plan);
    }
    if (run.remarks.configurations.empty()) return;
    for (Symptom& symptom : outcome_.symptoms) {
      symptom.details.push_back({"autotune", join(run.remarks.configurations, "; ")});
    }
  }

  // These outputs need not be the ones that the reference has seen so far.
  void judge_random_results(const Results& results) {
    inputs_.seen = outputs_among(results);
    std::optional<Reference> reference;
    const std::string error = attempt_reference(reference, inputs_);
    if (!reference) {
      set_status(Status::discarded, error);
      return;
    }
    Tolerance tolerance = tolerance_for(*reference);
    judge_results(results, tolerance);
  }

  // Returns whether they are wrong, which is then the last symptom.
  bool judge_results(const Results& given, Tolerance& tolerance) {
    Results filled;  // a copy, made only if a gradient is missing and may be
    for (size_t i = 0; i < given.size() && trial_.space.info.optional_gradients; ++i) {
      if (!given[i].missing) continue;
      if (filled.empty()) filled = given;
      filled[i].values = tolerance.expected(given, i).values;
    }
    const Results& results = filled.empty() ? given : filled;
    const Judgement judgement = tolerance.judge(results);
    outcome_.nearness = std::max(outcome_.nearness, judgement.nearness);
    if (judgement.mismatches.empty()) {
      if (outcome_.status != Status::judged || !outcome_.symptoms.empty()) return false;
      if (!judgement.discard.empty()) set_status(Status::discarded, judgement.discard);
      if (!judgement.loose.empty()) set_status(Status::loose, judgement.loose);
      return false;
    }
    outcome_.symptoms.push_back(value_symptom(results, judgement.mismatches));
    return true;
  }

  // Returns whether it has found the cause of the last symptom, or a new one.
  bool experiment(const KernelRun& run, Tolerance& tolerance, const RunPlan& plan, bool wrong) {
    std::vector<Symptom>& symptoms = outcome_.symptoms;
    const bool faulted =
        !wrong && !symptoms.empty() &&
        contains(std::array{Kind::bounds, Kind::misaligned, Kind::crash}, symptoms.back().kind);
    if (run.status != Status::judged || !current_device().usable()) {
      return false;
    }
    const Control control{trial_, inputs_, plan, run, tolerance, wrong || faulted};
    std::optional<Symptom> found = try_suspects(control);
    const bool delays = !current_device().checks_bounds() &&
                        inputs_.subject.circumstances.schedule % (request_.thrifty ? kThriftyCasesPerDelay : kCasesPerDelay) == 0;
    if (delays && run.results && !control.wrong) found = try_delay(control);
    // Writes to elements that share an address race by nature, which is no news.
    if (!found || (found->kind == Kind::race && wrong && has_overlap(inputs_.subject)))
      return false;
    // Where the search skips the cause, its effect still counts.
    if (control.wrong && !contains(trial_.space.info.skip, name_of(found->kind))) {
      if (wrong) found->details.push_back(symptoms.back().details[0]);
      symptoms.pop_back();
    } else if (control.wrong) {
      return false;
    }
    symptoms.push_back(std::move(*found));
    set_status(Status::judged, "");
    return true;
  }

  void diagnose_results(const Results& results, Tolerance& tolerance, const RunPlan& plan) {
    diagnose(outcome_.symptoms.back(), {inputs_.subject, results, plan.poison, plan.attempt > 0},
             tolerance, [&](Poison poison, uint64_t number) -> std::optional<Results> {
               if (!current_device().usable()) return std::nullopt;
               return run_kernel(trial_, inputs_, {plan.expected, poison, plan.attempt + number})
                   .results;
             });
  }

  // Any clean refusal is right. If the reference takes the misuse too, so are the right numbers.
  void judge_misuse(const Misuse& misuse, const Reference* reference, const std::string& error) {
    outcome_.status = Status::probed;
    if (reference != nullptr && misuse.dim) return;  // it broadcasts, or the size is free
    const KernelRun run = run_kernel(trial_, inputs_, {});
    if (run.refused || run.status != Status::judged) return;
    if (!is_to_blame(run, reference != nullptr && current_device().usable())) return;
    outcome_.symptoms = {misuse_symptom(inputs_.subject, misuse,
                                        reference != nullptr ? "its results are wrong" : error)};
    outcome_.symptoms[0].costly = !current_device().usable();
  }

  // The misuse is to blame only if the reference takes the proper call. A mistyped argument holds
  // the proper one's values but for rounding, so `by_results` that call's truth applies, at its
  // precision.
  bool is_to_blame(const KernelRun& run, bool by_results) const {
    Case proper = inputs_.subject;
    proper.misuse.reset();
    for (TensorCase& tensor : proper.arguments) tensor.requires_grad = false;
    resolve(trial_.space, proper);
    Inputs inputs(proper);
    std::optional<Reference> reference;
    if (attempt_prepare(inputs).empty()) attempt_reference(reference, inputs);
    if (!reference || !by_results) return reference.has_value();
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
