#include "harness/judge/own_reference.h"

#include <cmath>

#include "harness/cases/layout.h"
#include "harness/cases/promises.h"
#include "harness/cases/work.h"
#include "harness/checks/checks.h"
#include "harness/judge/finite_differences.h"
#include "harness/judge/setup.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

template <class F>
void change_numbers(Elements& elements, Dtype dtype, F change) {
  for (size_t at = 0; at < elements.size() && !is_code(dtype); at += size_of(dtype)) {
    const double changed = change(load_number(&elements[at], dtype), at);
    if (std::fabs(changed) <= limits_of(dtype).largest) store_number(changed, dtype, &elements[at]);
  }
}

Inputs dense_copy(const Signature& signature, Inputs inputs) {
  Case& subject = inputs.subject;
  for_each_tensor(subject, [](TensorCase& tensor, bool, size_t) {
    // One tensor that is given twice has one gradient.
    std::erase_if(tensor.traits,
                  [](const Trait& trait) { return trait.kind != TraitKind::aliased; });
  });
  lay_out_as_promised(signature, subject.arguments);
  lay_out(subject.gradients);
  subject.circumstances.backward_twice = subject.circumstances.tunes = false;
  return inputs;
}

bool wants_gradient(const Case& subject) {
  return std::ranges::any_of(subject.arguments, &TensorCase::requires_grad);
}

// Both factors leave a linear backward's rounding as it is. Doubling may leave the range.
double upstream_factor(const Case& subject) {
  const bool is_narrow =
      any_tensor(subject, [](const TensorCase& tensor) { return tensor.dtype == Dtype::float16; });
  return is_narrow || !has_ordinary_values(subject) ? -1 : -2;
}

// No sum in a kernel is likely to have more terms.
double most_terms(const Case& subject) {
  int64_t most = 1;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    most = std::max(most, longest_sum(tensor.shape));
  });
  return static_cast<double>(most);
}

double either_sign(double size, uint64_t bits) { return (bits & 1U) != 0 ? size : -size; }

// Another layout may sum in another order. Noise in the terms cancels, and the rounding of a
// growing sum does not: it is a random walk, or with equal terms a drift.
void add_sum_noise(Results& results, const Case& subject, const Rerun& how) {
  constexpr double terms_per_epsilon = 32;
  const double terms = most_terms(subject);
  const double size =
      limits_of(Dtype::float32).epsilon * std::max(std::sqrt(terms), terms / terms_per_epsilon);
  for (Array& array : results) {
    if (!is_rounded(array.dtype)) continue;
    for (double& value : array.values) value *= 1 + either_sign(size, mix(how.seed));
  }
}

// The kernel's rounding cannot be varied, so its inputs move by as much instead.
void add_input_noise(Inputs& inputs, const Rerun& how) {
  const double of_sums = limits_of(Dtype::float32).epsilon * std::sqrt(most_terms(inputs.subject));
  for_each_tensor(inputs.subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
    if (!is_differentiable(tensor.dtype)) return;
    const double epsilon =
        std::max({limits_of(tensor.dtype).epsilon, how.epsilon, how.products.factors, of_sums});
    const uint64_t seed =
        mix(mix(how.seed, static_cast<uint64_t>(how.way)), plain_seed(is_gradient, index));
    change_numbers(
        (is_gradient ? inputs.gradients : inputs.arguments)[index], tensor.dtype,
        [&](double value, size_t at) { return value * (1 + either_sign(epsilon, mix(seed, at))); });
  });
}

class OwnReference : public Reference {
 public:
  OwnReference(const Space& space, Kernel& kernel, std::unique_ptr<Reference> preparing,
               Progress& progress)
      : preparing_(std::move(preparing)), trial_{space, kernel, *preparing_, progress} {}

  std::optional<std::vector<Elements>> prepare(const Inputs& inputs) override {
    return preparing_->prepare(inputs);
  }

  ReferenceRun run(const Inputs& given, const ReferencePlan& plan) override {
    failure_.reset();
    if (plan.tiling) throw TargetError({.message = "a tiled case needs a reference"});
    trial_.instruction_budget =
        instruction_budget(estimate_work(trial_.space, given.subject), false);
    Inputs inputs = dense_copy(trial_.space.signature, given);
    const bool is_rerun = plan.aim == ReferencePlan::Aim::rerun;
    const bool is_noisy = is_rerun && plan.rerun.way != Rerun::Way::plain;
    if (is_noisy) add_input_noise(inputs, plan.rerun);
    const bool is_first = plan.aim == ReferencePlan::Aim::outputs;
    if (is_first) poison_ = kOtherPoison;
    // A random kernel may draw by address. For other layouts, other seeds then tell what its
    // results are worth. Another schedule would excuse a race.
    const RunPlan how{.attempt = is_noisy && !may_race_ ? plan.rerun.seed + 1 : 0,
                      .keeps_seed = inputs.subject.arguments == given.subject.arguments,
                      .other_foreign_seed = is_first && wants_gradient(given.subject)};
    KernelRun run = is_rerun ? run_scaled(inputs, how) : run_past_poison(inputs, how);
    if (is_first) first_ = *run.results;
    Results& results = *run.results;
    std::erase_if(results, [&](const Array& array) {
      return array.is_gradient &&
             !std::ranges::find(given.subject.arguments, array.name, &TensorCase::name)
                  ->requires_grad;
    });
    if (is_noisy) add_sum_noise(results, inputs.subject, plan.rerun);
    if (plan.aim == ReferencePlan::Aim::truth || plan.aim == ReferencePlan::Aim::metered_truth) {
      require_repeat(results, given);
      may_race_ = std::ranges::any_of(run.remarks.suspects, [](const emulator::Suspect& suspect) {
        return !suspect.reversals.empty() || suspect.hold;
      });
      sloped_ = given.subject;
      slope_errors_ = slope_errors(inputs, results);
    }
    if (given.subject == sloped_) {
      for (const auto& [array, element, amount] : slope_errors_) {
        if (array < results.size() && element < results[array].values.size())
          results[array].values[element] += amount;
      }
    }
    return {std::move(run.outputs), std::move(results)};
  }

  std::optional<Outcome> take_failure() override { return std::exchange(failure_, {}); }

 private:
  KernelRun run_dense(const Inputs& inputs, RunPlan plan) const {
    if (!trial_.kernel.usable()) throw TargetError({.message = "the device has failed"});
    plan.poison = {poison_, poison_, poison_};
    plan.any_outputs = true;
    return run_kernel(trial_, inputs, plan);
  }

  // A NaN that comes from the poison is the kernel's fault, and must not discard the case.
  KernelRun run_past_poison(const Inputs& inputs, const RunPlan& plan) {
    KernelRun run = run_scaled(inputs, plan);
    const int64_t nans = count_nans(*run.results);
    if (nans == 0 || poison_ == 0) return run;
    poison_ = 0;
    KernelRun with_zeros = run_scaled(inputs, plan);
    if (count_nans(*with_zeros.results) < nans) return with_zeros;
    poison_ = kOtherPoison;
    return run;
  }

  void require_repeat(const Results& results, const Inputs& given) {
    if (!wants_gradient(given.subject) || poison_ != kOtherPoison) return;
    std::optional<Symptom> symptom = check_recomputation(first_, results);
    if (!symptom) return;
    // Every case ends here, and so would hide the faults that need no reference.
    KernelRun as_given = run_kernel(trial_, given, {.any_outputs = true});
    if (as_given.symptoms.empty()) as_given = {.symptoms = {std::move(*symptom)}};
    fail(std::move(as_given), given.subject);
  }

  // Asks for every gradient if the kernel allows that, and sends a multiple of the upstream ones.
  KernelRun run_scaled(Inputs inputs, const RunPlan& plan) {
    const double factor = upstream_factor(inputs.subject);
    for_each_tensor(inputs.subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
      if (is_gradient)
        change_numbers(inputs.gradients[index], tensor.dtype,
                       [&](double value, size_t) { return value * factor; });
    });
    const std::vector<TensorCase> given = inputs.subject.arguments;
    if (wants_gradient(inputs.subject)) {
      for (size_t i = 0; i < given.size(); ++i)
        inputs.subject.arguments[i].requires_grad |=
            given[i].present &&
            trial_.space.takes_gradient(trial_.space.signature.tensors[i], given[i].dtype);
    }
    KernelRun run = run_dense(inputs, plan);
    if (!is_whole(run, inputs.subject) && inputs.subject.arguments != given &&
        trial_.kernel.usable()) {
      inputs.subject.arguments = given;
      run = run_dense(inputs, plan);
    }
    if (!is_whole(run, inputs.subject)) fail(std::move(run), inputs.subject);
    for (Array& array : *run.results) {
      for (double& value : array.values) value /= array.is_gradient ? factor : 1;
    }
    return run;
  }

  static bool is_whole(const KernelRun& run, const Case& subject) {
    return run.results &&
           (!has_backward(subject) || std::ranges::any_of(*run.results, &Array::is_gradient));
  }

  // Nothing says that a forward which refuses dense arguments is wrong to.
  [[noreturn]] void fail(KernelRun run, const Case& subject) {
    if (run.refused()) throw TargetError({.message = run.reason.arguments[0]});
    failure_ = {run.status, std::move(run.reason), std::move(run.symptoms)};
    failure_->gradients = subject.gradients;
    throw TargetError({.message = "the kernel fails on dense copies"});
  }

  std::vector<SlopeError> slope_errors(const Inputs& inputs, const Results& results) const {
    if (!has_ordinary_values(inputs.subject)) return {};
    return find_slope_errors(inputs, results, [&](Inputs moved) -> std::optional<Results> {
      if (!trial_.kernel.usable()) return std::nullopt;
      moved = with_gradients(std::move(moved), {});
      return run_dense(moved, {}).results;
    });
  }

  std::unique_ptr<Reference> preparing_;
  Trial trial_;
  std::optional<Outcome> failure_;
  // Of the last truth, which its reruns must follow.
  uint8_t poison_ = kOtherPoison;
  Results first_;  // of its forward alone
  bool may_race_ = false;
  Case sloped_;
  std::vector<SlopeError> slope_errors_;
};

}  // namespace

std::unique_ptr<Reference> make_own_reference(const Space& space, Kernel& kernel,
                                              std::unique_ptr<Reference> preparing,
                                              Progress& progress) {
  return std::make_unique<OwnReference>(space, kernel, std::move(preparing), progress);
}

}  // namespace fusecheck
