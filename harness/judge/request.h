// What a driver asks of the judge, and what the judge shows of its progress meanwhile.
#pragma once

#include <atomic>

#include "harness/cases/space.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

enum class Phase : uint8_t { starting, reference, forward, backward, unjudged };
constexpr auto names_of(Phase /*tag*/) {
  return std::array{"starting", "reference", "forward", "backward", "unjudged"};
}

struct Progress {
  std::atomic<int> pid;
  std::atomic<uint64_t> request;  // the last one that was begun
  std::atomic<Phase> phase;
  std::atomic<uint64_t> heartbeat;
  std::atomic<int> compiling;  // above zero, a long silence is no hang
  std::atomic<bool> greeted;   // the hello has been sent
};

struct Request {
  std::string target;  // empty to start the device, and do nothing else
  Case subject;
  bool survey = false;     // run the reference alone, for its shapes
  bool impatient = false;  // call it a hang sooner; for shrinking, which confirms its result
  bool digest = false;
  bool sample = false;       // run the reference alone, for a script
  TensorCores tensor_cores;  // that the kernel is known to use
  bool traced = false;
  bool watched = false;  // note the launches, even where that takes a profiler
  bool metered = false;  // count the reference's effort
  bool gauged = false;   // measure the smallest steady error that would show
  // A steady error of this kind is known for such cases. Following it up again would be costly.
  std::optional<Kind> known_steady;
  bool rehearsal = false;  // call the kernel once and judge nothing, so that it is compiled
  bool thrifty = false;    // the run is long, so a costly check can be rare
  // The fault to plant in the emulator. Zero plants none, and asks where they could go.
  std::optional<uint64_t> mutant;
  uint64_t id = 0;
};

}  // namespace fusecheck
