// Follows up a result that is suspect as a whole, or just outside its bounds. Chance does not
// repeat itself on other values, and a fault does.
#pragma once

#include "harness/judge/truth.h"

namespace fusecheck {

// Which of the first results one case gives reason to suspect. `judgement` is that of their
// elements.
std::vector<Deviation> suspect_results(const Case& subject, std::span<const Array> results,
                                       const Judgement& judgement, Tolerance& tolerance);

struct FollowUp {
  std::vector<Deviation> confirmed;
  int draws = 0;  // of other values
};

FollowUp follow_up(const Trial& trial, const Truth& truth, TensorCores cores,
                   std::vector<Deviation> suspects);

// Whether float16 gradients are infinite or NaN only because large inputs met a large upstream
// gradient. A loss scaler expects that: it skips the step, and goes on with a smaller scale.
bool is_cured_by_loss_scaling(const Trial& trial, const Truth& truth, const Results& results,
                              const std::vector<Mismatch>& mismatches);

}  // namespace fusecheck
