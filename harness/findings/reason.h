// Why a case was not judged, or a run has no verdict. reports/reasons.cpp has the sentences.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusecheck {

enum class Why : uint8_t {
  none,
  quoted,  // read from a report, as its one argument
  others,  // more reasons than a tally keeps
  // The bounds.
  all_zeros,  // says nothing against them: a loss whose labels are all ignored
  zeros_would_pass,
  nothing_finite,  // where the kernel is its own reference
  near_bound,      // speaks against the kernel, if it is common
  // The reference.
  prepare_raises,
  reference_raises,
  output_too_large,
  accidental_nan,
  reference_overflows,
  rounding_decides_softmax,
  raises_under_noise,
  reference_outside_bound,
  nothing_to_compare,
  reference_lacks_gradient,
  // The kernel and the device.
  declined,
  declined_trait,
  refused,
  no_outputs,
  unsupported,    // by the emulator
  harness_lacks,  // on either device
  operator_limit,
  compiler_limit,
  device_memory,
  address_space,
  earlier_call_fails,
  // Cases that are too large to compute.
  cannot_tile,
  addresses_only,
  needs_own_process,
  dry_run_fails,
  // The worker.
  time_up,
  still_starting,
  too_slow,
  host_memory,
  parent_lost,
  never_ends,
  crashes,
  // A whole run.
  interrupted,
  unusable,
  nodes_lost,
  all_hidden,
  stalled,
  emulator_lacks,
  mostly_unjudged,
  few_cases,
  few_cases_and_zeros,
  never_judged,
  seldom_judged,
  never_tried,
  launch_unchecked,
  not_varied,
  never_called,
  nothing_audited,
  task_size_not_run,
  only_at_task_size,
  often_near_bound,
};

struct Reason {
  Why why = Why::none;
  std::vector<std::string> arguments;  // names, numbers, and the texts of exceptions

  explicit operator bool() const { return why != Why::none; }
  auto operator<=>(const Reason&) const = default;
};

// Why a run is inconclusive, and what in its cases has led to that.
struct Doubt {
  Reason reason;
  Reason because;
};

}  // namespace fusecheck
