// Runs a target's reference on one case: for the truth, and again for the tolerance.
#pragma once

#include "harness/cases/values.h"
#include "harness/judge/call.h"
#include "harness/reference/tolerance.h"

namespace fusecheck {

// A case with its numbers.
struct Inputs {
  explicit Inputs(Case unfitted);

  Case subject;
  std::vector<Elements> arguments;
  std::vector<Elements> gradients;
};

class Reference {
 public:
  // Runs forward in the case's own dtype, fits the upstream gradients in `inputs` to the outputs,
  // and computes the truth. Whatever the reference throws passes through.
  Reference(const Target& target, const Space& space, Inputs& inputs);

  const std::vector<OutputInfo>& outputs() const { return outputs_; }
  // Values from float64, with the dtypes that the kernel must give.
  const Results& truth() const { return truth_; }
  int64_t largest_tensor() const { return largest_tensor_; }
  RerunResult rerun(const Rerun& how) const;

 private:
  Tensors tensors(bool gradients, bool wide, const Rerun* nudge) const;
  Results run(const Tensors& arguments, const Tensors& gradients) const;
  void fit_gradients(const Results& natural);

  const Target& target_;
  const Space& space_;
  Inputs& inputs_;
  std::vector<OutputInfo> outputs_;
  Results truth_;
  bool widens_ = true;
  int64_t largest_tensor_ = 0;
};

}  // namespace fusecheck
