// One run of the kernel, forward and backward, with every check that needs no numbers.
#pragma once

#include "harness/judge/trial.h"

namespace fusecheck {

struct KernelRun {
  std::optional<Results> results;  // nothing if they cannot be compared
  std::vector<Symptom> symptoms;
  Status status = Status::judged;
  Reason reason;
  std::vector<OutputInfo> outputs;
  uint64_t digest = 0;
  Remarks remarks;
  int64_t largest_allocation = 0;    // bytes, of those that the kernel made
  std::shared_ptr<KernelCall> call;  // if the plan holds it

  bool refused() const { return reason.why == Why::refused || reason.why == Why::declined; }
  // Without the written arguments and the gradients. It must have results.
  Results output_values() const {
    return {results->begin(), results->begin() + std::ssize(outputs)};
  }
};

KernelRun run_kernel(const Trial& trial, const Inputs& inputs, const RunPlan& plan);

}  // namespace fusecheck
