// Runs a target's reference on one case: for the truth, and again for the tolerance.
#pragma once

#include "harness/calls/inputs.h"
#include "harness/reference/tolerance.h"

namespace fusecheck {

class Reference {
 public:
  // Runs forward in the case's own dtype, fits the upstream gradients in `inputs` to the outputs,
  // and computes the truth. Whatever the reference throws passes through.
  Reference(const Target& target, const Space& space, Inputs& inputs, bool metered = false);

  const std::vector<OutputInfo>& outputs() const { return outputs_; }
  // Values from float64, with the dtypes that the kernel must give.
  const Results& truth() const { return truth_; }
  int64_t largest_tensor() const { return largest_tensor_; }
  // Only `runs` is counted unless it is metered.
  const Effort& effort() const { return effort_; }

  RerunResult rerun(const Rerun& how) const;

  // Whether the truth holds a NaN that the reference does not mean: one that arithmetic has made
  // out of numbers, or any in a gradient.
  bool has_accidental_nan() const;

 private:
  Tensors tensors(bool gradients, bool wide, const Rerun* nudge) const;
  Tensors seen() const;
  Results run(const Tensors& arguments, const Tensors& gradients) const;
  void fit_gradients(const Results& natural);

  const Target& target_;
  const Space& space_;
  Inputs& inputs_;
  std::vector<OutputInfo> outputs_;
  Results truth_;
  bool widens_ = true;
  int64_t largest_tensor_ = 0;
  mutable Effort effort_;
};

}  // namespace fusecheck
