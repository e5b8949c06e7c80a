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
};

enum class Status : uint8_t {
  judged,
  declined,     // the kernel cleanly refused an unusual input
  discarded,    // the reference gave nothing to judge by
  loose,        // zeros would have passed, or the error is too near the bound to call
  unsupported,  // the emulator cannot run it
  probed,       // a misuse or a survey, which judges no results
};
constexpr auto names_of(Status /*tag*/) {
  return std::array{"judged", "declined", "discarded", "loose", "unsupported", "probed"};
}

// A reason for `loose` that says nothing against the bounds: a loss whose labels are all ignored.
constexpr const char* kAllZeros = "every result is zero";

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
  bool tf32 = false;                 // the kernel multiplied matrices in TF32
  Sample sample;                     // when asked for
  Emulated emulated;
  double nearness = 0;  // the largest error over its bound
  Trace trace;
  uint64_t result_digest = 0;  // of the first run, if the request has a mutant
};

}  // namespace fusecheck
