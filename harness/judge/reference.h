// A target's reference as the judge sees it. harness/torch implements it.
#pragma once

#include <stdexcept>

#include "harness/judge/inputs.h"
#include "harness/tolerance/tolerance.h"

namespace fusecheck {

// What one of a target's own functions has raised.
struct TargetError : std::runtime_error {
  explicit TargetError(Raised error)
      : std::runtime_error(error.message), raised(std::move(error)) {}

  Raised raised;
};

// A tiled case's arguments are repeated, and only the last tile's results are returned.
struct Tiling {
  int64_t tiles = 0;
  const std::vector<OutputInfo>* outputs = nullptr;  // of one tile
  const Inputs* first = nullptr;  // with two tiles, the first one, if it is to differ
};

struct ReferencePlan {
  enum class Aim : uint8_t {
    outputs,  // forward alone, in the case's dtype
    work,     // the same, for its `work`
    truth,
    metered_truth,
    rerun,
    no_accidental_nan,  // a NaN that arithmetic makes out of numbers becomes a number
  };
  Aim aim = Aim::outputs;
  bool wide = false;  // in float64
  Rerun rerun;
  std::optional<Tiling> tiling;
  // For each output, the narrower dtype that it is cast to, if any.
  std::vector<std::optional<Dtype>> output_dtypes;
};

struct ReferenceRun {
  std::vector<OutputInfo> outputs;
  Results results;
  Effort effort;
  Why trouble = Why::none;  // why a rerun gives no bound, if there is a reason
  bool casts_up = false;    // from a half type; only a metered run tells
  double work = 0;          // as in PyTorchWork
};

// Both functions throw a TargetError for what the target raises, and an InputError if it does not
// fit its signature.
class Reference {
 public:
  virtual ~Reference() = default;

  // The arguments as the target's `prepare` leaves them. Nothing if it has none.
  virtual std::optional<std::vector<Elements>> prepare(const Inputs& inputs) = 0;
  virtual ReferenceRun run(const Inputs& inputs, const ReferencePlan& plan) = 0;
  // Where the kernel is its own reference: its failure, if that is why the last run has thrown.
  virtual std::optional<Outcome> take_failure() { return std::nullopt; }
};

}  // namespace fusecheck
