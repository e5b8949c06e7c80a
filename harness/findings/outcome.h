// What running one case gave.
#pragma once

#include "harness/cases/case.h"
#include "harness/common/kind.h"
#include "harness/findings/error_map.h"
#include "harness/findings/trace.h"

namespace fusecheck {

struct Detail {
  std::string label;  // "worst", "source", "error", …
  std::string text;
};

// One thing that went wrong in one case.
struct Symptom {
  Kind kind = Kind::crash;
  std::string summary;                // "gradient of q is wrong"
  std::vector<std::string> subjects;  // the tensors, phase or place that it concerns
  std::vector<Detail> details;
  bool imprecise = false;  // rounding intermediates to the case's dtype would explain it
  bool costly = false;     // it took the worker down, or a long wait
  ErrorMap map;
  bool steady = false;  // no one element proves it, but whole tensors on several sets of values do
};

enum class Status : uint8_t {
  judged,
  declined,     // the kernel cleanly refused an unusual input
  discarded,    // the reference gave nothing to judge by
  loose,        // zeros would have passed, or the error is too near the bound to call
  unsupported,  // the emulator cannot run it
  probed,       // a misuse or a survey, which judges no results
  stopped,      // it took too long or too much memory, or the run has ended
};
constexpr auto names_of(Status /*tag*/) {
  return std::array{"judged", "declined", "discarded", "loose", "unsupported", "probed", "stopped"};
}

// A reason for `loose` that says nothing against the bounds: a loss whose labels are all ignored.
constexpr const char* kAllZeros = "every result is zero";
// One that speaks against the kernel, if it is common.
constexpr const char* kNearBound = "the error is within three times its bound";

// The coarser arithmetic of tensor cores that a kernel was seen to use.
struct TensorCores {
  bool tf32 = false;
  bool fp8 = false;  // whose products are summed in fewer bits than float32 has
};

// A measure of a whole result, by which it is outside what rounding explains.
struct Deviation {
  enum class Measure : uint8_t {
    slope,  // the share by which all values are too large
    band,   // the same for the true values from `low` to `high`
    norm,   // the error's norm over the truth's
    edge,   // the worst error over its bound
  };
  size_t array = 0;  // among the results
  Measure measure = Measure::slope;
  double size = 0;
  double limit = 0;
  double low = 0;
  double high = 0;
};

// A result that was compared with the truth.
struct Compared {
  std::string name;  // "output 0", "gradient of x"
  double sees = 0;   // the smallest steady error that would have shown, if it was asked for
};

inline std::string gradient_name(const std::string& argument) { return "gradient of " + argument; }

// What the reference did for a case, counted and not timed, so that a run repeats.
struct Effort {
  double operations = 0;
  double elements = 0;  // that its operations wrote
  double products = 0;  // multiplications in matrix products
  double runs = 0;      // of the reference; the above are for one
};

// A case as a stand-alone script needs it.
struct Sample {
  using Numbers = std::vector<std::vector<double>>;

  Case subject;       // after `prepare`
  Numbers arguments;  // each tensor's values, or the first of them if it is large
  Numbers gradients;
  Numbers limits;           // for each result, the error allowed in each element, or the largest
  std::string definitions;  // Python source for `kernel` and `reference`; empty for a C++ target
  bool consumes_grads = false;
  bool reference_sees_outputs = false;
  bool autotuned = false;
  // From a run of the kernel.
  int64_t tiles = 0;
  std::optional<Deviation> steady;
};

// What the emulator has executed, and how long that took.
struct Emulated {
  uint64_t instructions = 0;  // of whole warps
  double seconds = 0;
};

struct Outcome {
  Status status = Status::judged;
  std::string reason;  // for a status other than judged
  std::vector<Symptom> symptoms;
  std::vector<TensorCase> gradients;  // the case's, fitted to the outputs
  std::vector<Shape> output_shapes;
  int64_t largest_intermediate = 0;  // elements, in the reference
  std::string input_digest;          // of the input bits as the device holds them, when asked for
  std::string log;                   // what the target printed
  int64_t peak_memory = 0;           // the worker's, in bytes
  TensorCores tensor_cores;
  Sample sample;  // when asked for
  Emulated emulated;
  double nearness = 0;  // the largest error over its bound
  Trace trace;
  uint64_t result_digest = 0;             // of the first run, if the request has a mutant
  bool refused = false;                   // forward raised, so nothing was compared
  bool reference_lacks_gradient = false;  // the kernel has a backward, and the reference none
  std::vector<Compared> compared;
  Effort effort;       // when asked for
  double seconds = 0;  // on the driver's clock
};

// For an outcome that was not judged, or that the kernel refused.
inline std::string why_not_judged(const Outcome& outcome) {
  if (outcome.status == Status::declined) return "the kernel declines it: " + outcome.reason;
  return outcome.refused ? "the kernel refuses it: " + outcome.reason : outcome.reason;
}

}  // namespace fusecheck
