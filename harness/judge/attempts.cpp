#include "harness/judge/attempts.h"

#include "harness/calls/host.h"
#include "harness/calls/registry.h"
#include "harness/calls/tensors.h"
#include "harness/common/error.h"

namespace fusecheck {
namespace {

template <class F>
std::string attempt(const std::string& name, F step) {
  try {
    step();
    return "";
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    const auto* placed = dynamic_cast<const TargetError*>(&error);
    return name + " raises: " + message_of(error) +
           (placed != nullptr && !placed->source.empty() ? ", at " + placed->source : "");
  }
}

}  // namespace

std::string attempt_prepare(const Trial& trial, Inputs& inputs) {
  return attempt("prepare", [&] { inputs.prepare(trial.target, trial.space); });
}

std::string attempt_reference(const Trial& trial, Inputs& inputs,
                              std::optional<Reference>& reference, bool metered) {
  return attempt("the reference",
                 [&] { reference.emplace(trial.target, trial.space, inputs, metered); });
}

std::optional<Reference> prepared_reference(const Trial& trial, Inputs& inputs) {
  std::optional<Reference> reference;
  if (attempt_prepare(trial, inputs).empty()) attempt_reference(trial, inputs, reference);
  return reference;
}

Tolerance tolerance_for(const Trial& trial, const Case& subject, const Reference& reference,
                        TensorCores cores) {
  const Options& options = trial.target.options;
  Precision precision{subject.dtype, 0, products_of(options, cores), options.rtol};
  const auto add = [&](Dtype dtype, const Shape& shape) {
    if (size_of(dtype) == 2)
      precision.half_epsilon = std::max(precision.half_epsilon, limits_of(dtype).epsilon);
    if (shape.empty() || shape.back() == 0) return;
    precision.longest_sum =
        std::max({precision.longest_sum, shape.back(), element_count(shape) / shape.back()});
  };
  if (size_of(subject.dtype) == 1) precision.half_epsilon = limits_of(subject.dtype).epsilon;
  add(subject.dtype, {});
  for (const TensorCase& tensor : subject.arguments) {
    if (tensor.present) add(tensor.dtype, tensor.shape);
  }
  for (const Array& array : reference.truth()) add(array.dtype, {});
  return {reference.truth(), precision, [&reference, &progress = trial.progress](const Rerun& how) {
            ++progress.heartbeat;
            return reference.rerun(how);
          }};
}

Results outputs_among(Results results) {
  std::erase_if(results, [](const Array& array) { return !array.name.starts_with("output "); });
  return results;
}

void fill_optional_gradients(const Trial& trial, const Tolerance& tolerance, Results& results) {
  for (size_t i = 0; i < results.size() && trial.space.info.optional_gradients; ++i) {
    if (results[i].missing) results[i].values = tolerance.expected(results, i).values;
  }
}

}  // namespace fusecheck
