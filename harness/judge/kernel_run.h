// One run of the kernel on the device, forward and backward, with every check that needs no
// numbers.
#pragma once

#include "harness/devices/device.h"
#include "harness/reference/reference.h"
#include "harness/worker/protocol.h"

namespace fusecheck {

// What stays the same for all the runs of a case.
struct Trial {
  const Target& target;
  const Space& space;
  Progress& progress;
  uint64_t instruction_budget = 0;
  bool wants_digest = false;
};

struct KernelRun {
  std::optional<Results> results;  // nothing if they cannot be compared
  std::vector<Symptom> symptoms;
  Status status = Status::judged;
  std::string reason;
  bool refused = false;  // forward raised cleanly
  uint64_t digest = 0;
  Remarks remarks;
};

struct RunPlan {
  const std::vector<OutputInfo>* expected = nullptr;  // null to run forward alone, unchecked
  Poison poison;
  uint64_t attempt = 0;  // varies the schedule
  bool between = false;  // this is the call in between, which is not judged
  bool delayed =
      false;  // the arguments and the upstream gradients arrive late on the current stream
  emulator::Experiment experiment;
};

std::vector<Role> argument_roles(const Space& space);
// Sets the device and the allocator up, as `run_kernel` does first.
void begin_run(const Trial& trial, const Case& subject, const RunPlan& plan);

KernelRun run_kernel(const Trial& trial, const Inputs& inputs, const RunPlan& plan);

}  // namespace fusecheck
