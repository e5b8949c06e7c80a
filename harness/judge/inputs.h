// A case with its numbers.
#pragma once

#include "harness/cases/space.h"
#include "harness/cases/values.h"
#include "harness/findings/symptom.h"
#include "harness/tolerance/results.h"

namespace fusecheck {

struct Inputs {
  // It has no upstream gradients until `with_gradients` adds them.
  explicit Inputs(Case given);

  Case subject;
  std::vector<TensorCase> unfitted;  // the gradients that the case came with
  std::vector<Elements> arguments;
  std::vector<Elements> gradients;
  Results seen;  // the kernel's outputs, for a reference that takes them
};

// An argument whose new values do not fit a layout with shared elements loses that trait.
Inputs with_arguments(const Signature& signature, Inputs inputs, std::vector<Elements> arguments);
Inputs with_gradients(Inputs inputs, std::vector<TensorCase> fitted);

// The case's gradients, with the shapes and dtypes of the reference's outputs. Throws an InputError
// if the option `differentiable` names an output that is not there.
std::vector<TensorCase> fit_gradients(const Space& space, const Inputs& inputs,
                                      const std::vector<OutputInfo>& outputs,
                                      const Results& results);

}  // namespace fusecheck
