#include "harness/judge/judge.h"

#include <fmt/format.h>

#include <bit>
#include "harness/calls/registry.h"
#include "harness/cases/generator.h"
#include "harness/cases/tiling.h"
#include "harness/checks/checks.h"
#include "harness/common/names.h"
#include "harness/judge/attempts.h"
#include "harness/judge/dry_run.h"
#include "harness/judge/experiments.h"
#include "harness/judge/follow_up.h"
#include "harness/judge/misuse.h"
#include "harness/judge/sample.h"
#include "harness/judge/sequences.h"
#include "harness/judge/tiled_call.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

constexpr uint64_t kCasesPerDelay = 8;
constexpr uint64_t kThriftyCasesPerDelay = 256;

// Generous enough for one thread that does all the work, at hundreds of instructions an element.
uint64_t instruction_budget(double work, bool impatient) {
  return static_cast<uint64_t>(impatient ? 5e5 + 30 * work : 3e7 + 300 * work);
}

bool has_non_finite_input(const Case& subject) {
  return any_tensor(
      subject, [](const TensorCase& tensor) { return tensor.values.family == Family::non_finite; });
}

// A GPU does not show what a library's kernels do with fp8 arguments.
bool may_use_fp8_cores(const Case& subject) {
  return !current_device().checks_bounds() && any_tensor(subject, [](const TensorCase& tensor) {
    return is_floating(tensor.dtype) && size_of(tensor.dtype) == 1;
  });
}

uint64_t digest_of(const Results& results) {
  uint64_t hash = 0;
  for (const Array& array : results) {
    for (const double value : array.values) hash = mix(hash + std::bit_cast<uint64_t>(value));
  }
  return hash;
}

class Judge {
 public:
  Judge(const Target& target, const Space& space, const Request& request, Progress& progress)
      : request_(request),
        trial_{target, space, progress, 0, request.digest},
        inputs_(request.subject) {
    outcome_.tensor_cores = request.tensor_cores;
    outcome_.tensor_cores.fp8 |= may_use_fp8_cores(request.subject);
  }

  Outcome run() && {
    double work = estimate_work(trial_.space, inputs_.subject);
    trial_.instruction_budget = instruction_budget(work, request_.impatient);
    std::string error = attempt_prepare(trial_, inputs_);
    if (!error.empty()) {
      const bool probes = inputs_.subject.misuse || inputs_.subject.circumstances.dry;
      set_status(probes ? Status::probed : Status::discarded, error);
      return std::move(outcome_);
    }
    if (inputs_.subject.circumstances.dry) {
      judge_dry();
      return std::move(outcome_);
    }
    if (sees_outputs() && !look_at_outputs()) return std::move(outcome_);
    std::optional<Reference> reference;
    error = attempt_reference(trial_, inputs_, reference, request_.metered);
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
    } else if (request_.rehearsal) {
      outcome_.status = Status::probed;
      if (reference && !inputs_.subject.circumstances.tiled)
        run_kernel(trial_, inputs_, {.expected = &reference->outputs(), .unjudged = true});
    } else if (!request_.survey && inputs_.subject.misuse) {
      outcome_.status = Status::probed;
      outcome_.symptoms = judge_misuse(trial_, inputs_, reference ? &*reference : nullptr, error);
    } else if (!reference) {
      set_status(Status::discarded, error);
    } else if (!has_non_finite_input(inputs_.subject) && reference->has_accidental_nan()) {
      set_status(Status::discarded, "the reference turns finite inputs into NaN");
    } else if (inputs_.subject.circumstances.tiled) {
      judge_tiled(*reference);
    } else {
      judge_calls(*reference);
    }
    if (reference) outcome_.effort = reference->effort();
    return std::move(outcome_);
  }

 private:
  bool sees_outputs() const { return trial_.target.options.reference_sees_outputs; }

  // Runs forward for the reference's sake. Returns whether there are outputs to show it.
  bool look_at_outputs() {
    outcome_.status = Status::probed;
    if (inputs_.subject.misuse) return false;
    Inputs forward_only = inputs_;
    forward_only.subject.gradients.clear();
    KernelRun run = run_kernel(trial_, forward_only, {});
    set_status(run.status, run.reason);
    outcome_.refused = run.refused;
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

  void take_verdict(KernelRun run) {
    set_status(run.status, std::move(run.reason));
    outcome_.symptoms = std::move(run.symptoms);
  }

  Tolerance tolerance_for(const Reference& reference) const {
    return fusecheck::tolerance_for(trial_, inputs_.subject, reference, outcome_.tensor_cores);
  }

  void judge_dry() {
    inputs_.subject.gradients.clear();
    if (request_.sample) {
      outcome_.sample = sample_inputs(inputs_);
    } else {
      take_verdict(request_.survey ? KernelRun{.status = Status::probed}
                                   : probe_launches(trial_, inputs_));
    }
  }

  void judge_tiled(const Reference& reference) {
    set_status(Status::discarded, "it cannot be tiled");
    if (!is_separable(trial_, inputs_, reference)) return;
    for (const int64_t elements : tensors_to_lengthen(trial_, inputs_, reference)) {
      outcome_.sample.tiles = trial_.tiles = tile_count(elements);
      if (current_device().checks_bounds()) {
        take_verdict(dry_run(trial_, inputs_, reference, elements));
      } else {
        judge_calls(reference);
      }
      if (!outcome_.symptoms.empty() || !current_device().usable()) return;
    }
  }

  void judge_calls(const Reference& reference) {
    Tolerance tolerance = tolerance_for(reference);
    const Calls calls = sees_outputs() ? Calls::once : inputs_.subject.circumstances.calls;
    if (calls == Calls::after_smaller && !call_neighbour(trial_, inputs_.subject, -1))
      return set_status(Status::discarded, "the call before it fails");
    judge_call(reference, tolerance, {&reference.outputs()});
    if (reference.truth().empty() && outcome_.status == Status::judged && outcome_.symptoms.empty())
      set_status(Status::discarded, "the reference returns nothing, and writes no argument");
    if (calls == Calls::once || calls == Calls::after_smaller ||
        outcome_.status != Status::judged || !outcome_.symptoms.empty())
      return;
    if (calls == Calls::replayed) {
      if (std::optional<Symptom> symptom =
              try_replay(trial_, inputs_, reference.outputs(), tolerance))
        outcome_.symptoms.push_back(std::move(*symptom));
    } else if (calls == Calls::interleaved && !call_neighbour(trial_, inputs_.subject, 1)) {
      set_status(Status::discarded, "the call in between fails");
    } else {
      judge_call(reference, tolerance,
                 {&reference.outputs(), {kOtherPoison, kOtherPoison, kOtherPoison}, 1});
    }
  }

  void judge_call(const Reference& reference, Tolerance& tolerance, const RunPlan& plan) {
    KernelRun run = run_kernel(trial_, inputs_, plan);
    if (request_.digest && plan.attempt == 0)
      outcome_.input_digest = fmt::format("{:016x}", run.digest);
    if (request_.mutant && run.results && plan.attempt == 0)
      outcome_.result_digest = digest_of(*run.results);
    outcome_.symptoms = run.symptoms;
    set_status(run.status, run.reason);
    outcome_.refused = run.refused;
    outcome_.reference_lacks_gradient =
        run.has_backward && !trial_.target.options.differentiable &&
        std::ranges::none_of(reference.outputs(), &OutputInfo::differentiable);
    outcome_.tensor_cores.tf32 |= run.remarks.tensor_cores.tf32;
    outcome_.tensor_cores.fp8 |= run.remarks.tensor_cores.fp8;
    tolerance.allow(products_of(trial_.target.options, outcome_.tensor_cores));
    if (run.results && sees_outputs()) {
      judge_random_results(*run.results);
    } else {
      const bool wrong = run.results && judge_results(*run.results, reference, tolerance, plan);
      if (!experiment(run, tolerance, plan, wrong) && wrong)
        diagnose_results(*run.results, tolerance, plan);
    }
    if (run.remarks.configurations.empty()) return;
    for (Symptom& symptom : outcome_.symptoms) {
      symptom.details.push_back({"autotune", join(run.remarks.configurations, "; ")});
    }
  }

  // These outputs need not be the ones that the reference has seen so far.
  void judge_random_results(Results& results) {
    inputs_.seen = outputs_among(results);
    std::optional<Reference> reference;
    const std::string error = attempt_reference(trial_, inputs_, reference);
    if (!reference) {
      set_status(Status::discarded, error);
      return;
    }
    Tolerance tolerance = tolerance_for(*reference);
    judge_results(results, *reference, tolerance, {});
  }

  // Returns whether some of their elements are wrong, which is then the last symptom.
  bool judge_results(Results& results, const Reference& reference, Tolerance& tolerance,
                     const RunPlan& plan) {
    fill_optional_gradients(trial_, tolerance, results);
    const Judgement judgement = tolerance.judge(results);
    outcome_.nearness = std::max(outcome_.nearness, judgement.nearness);
    const bool clean = outcome_.status == Status::judged && outcome_.symptoms.empty();
    if (plan.attempt == 0) {
      if (judgement.discard.empty()) note_compared(results, tolerance);
      if (clean && std::ranges::all_of(judgement.mismatches, &Mismatch::imprecise) &&
          is_steadily_wrong(results, reference, tolerance, judgement))
        return false;
    }
    if (!judgement.mismatches.empty()) {
      Symptom& symptom =
          outcome_.symptoms.emplace_back(value_symptom(results, judgement.mismatches));
      if (clean &&
          is_cured_by_loss_scaling(trial_, inputs_, reference, results, judgement.mismatches)) {
        symptom.imprecise = true;
        symptom.summary = gradient_name(symptom.subjects[0]) + " overflows float16 on the way";
        symptom.details.push_back({"note", "it is finite with a smaller loss scale"});
      }
      return true;
    }
    if (clean && !judgement.discard.empty()) set_status(Status::discarded, judgement.discard);
    if (clean && !judgement.loose.empty()) set_status(Status::loose, judgement.loose);
    return false;
  }

  void note_compared(const Results& results, Tolerance& tolerance) {
    outcome_.compared.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      const Array& array = results[i];
      if (array.repeated || array.values.empty() ||
          (array.missing && trial_.space.info.optional_gradients))
        continue;
      const bool gauged = request_.gauged && has_ordinary_values(inputs_.subject);
      outcome_.compared.push_back({array.is_gradient ? gradient_name(array.name) : array.name,
                                   gauged ? tolerance.smallest_steady_error(results, i) : 0});
    }
  }

  // If they are, that is the last symptom.
  bool is_steadily_wrong(const Results& results, const Reference& reference, Tolerance& tolerance,
                         const Judgement& judgement) {
    if (inputs_.subject.circumstances.tiled || request_.known_steady == Kind::output) return false;
    const std::span<const Array> open(
        results.begin(),
        request_.known_steady ? std::ranges::find_if(results, &Array::is_gradient) : results.end());
    const auto [confirmed, draws] =
        follow_up(trial_, inputs_.subject, reference, outcome_.tensor_cores,
                  suspect_results(inputs_.subject, open, judgement, tolerance));
    if (confirmed.empty()) return false;
    outcome_.symptoms.push_back(
        steady_symptom(results, confirmed, tolerance.worst_of(results, confirmed[0].array), draws));
    outcome_.sample.steady = confirmed[0];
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
                        inputs_.subject.circumstances.schedule %
                                (request_.thrifty ? kThriftyCasesPerDelay : kCasesPerDelay) ==
                            0;
    if (delays && run.results && !control.wrong) found = try_delay(control);
    if (wrong && !current_device().checks_bounds()) found = try_default_stream(control);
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
