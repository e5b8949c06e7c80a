// One run of the kernel on the device, forward and backward, with every check that needs no
// numbers.
#pragma once

#include "harness/devices/device.h"
#include "harness/judge/request.h"
#include "harness/reference/reference.h"

namespace fusecheck {

// What stays the same for all the runs of a case.
struct Trial {
  const Target& target;
  const Space& space;
  Progress& progress;
  uint64_t instruction_budget = 0;
  bool wants_digest = false;
  int64_t tiles = 0;  // how often a tiled case is repeated
};

struct KernelRun {
  std::optional<Results> results;  // nothing if they cannot be compared
  std::vector<Symptom> symptoms;
  Status status = Status::judged;
  std::string reason;
  bool refused = false;  // forward raised cleanly
  uint64_t digest = 0;
  Remarks remarks;
  bool has_backward = false;       // some output requires a gradient
  int64_t largest_allocation = 0;  // bytes, of those that the kernel made
};

struct RunPlan {
  const std::vector<OutputInfo>* expected = nullptr;  // null to run forward alone, unchecked
  Poison poison;
  uint64_t attempt = 0;   // varies the schedule
  bool unjudged = false;  // if it crashes or hangs, the case is only discarded
  // The arguments and the upstream gradients arrive late on the current stream.
  bool delayed = false;
  emulator::Experiment experiment;
  bool on_default_stream = false;  // a GPU's current stream is the default one
};

std::vector<Role> argument_roles(const Space& space);
// Sets the device and the allocator up, as `run_kernel` does first.
void begin_run(const Trial& trial, const Case& subject, const RunPlan& plan);

KernelRun run_kernel(const Trial& trial, const Inputs& inputs, const RunPlan& plan);

}  // namespace fusecheck
