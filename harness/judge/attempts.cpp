#include "harness/judge/attempts.h"

#include "harness/calls/host.h"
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
                              std::optional<Reference>& reference) {
  return attempt("the reference", [&] { reference.emplace(trial.target, trial.space, inputs); });
}

std::optional<Reference> prepared_reference(const Trial& trial, Inputs& inputs) {
  std::optional<Reference> reference;
  if (attempt_prepare(trial, inputs).empty()) attempt_reference(trial, inputs, reference);
  return reference;
}

}  // namespace fusecheck
