// A case with its numbers.
#pragma once

#include "harness/calls/call.h"
#include "harness/cases/values.h"

namespace fusecheck {

struct Inputs {
  explicit Inputs(Case unfitted);

  // Applies the target's `prepare`, whose exceptions pass through. An argument whose new values do
  // not fit a layout with shared elements loses that trait.
  void prepare(const Target& target, const Space& space);
  void build_gradients();

  Case subject;
  std::vector<Elements> arguments;
  std::vector<Elements> gradients;
  Results seen;  // the kernel's outputs, for a reference that takes them
};

// Dense CPU tensors, undefined where the case has none.
Tensors host_tensors(const std::vector<TensorCase>& described,
                     const std::vector<Elements>& elements);

}  // namespace fusecheck
