// The property-based search for one target: its corpus first, then generated cases.
#pragma once

#include <span>

#include "fuzz/triage.h"
#include "harness/cases/corpus.h"

namespace fusecheck {

struct CheckOptions {
  uint64_t seed = 0;
  std::optional<int64_t> cases;  // judged ones
  std::optional<double> seconds;
  bool strict = false;
  Archive archive;
  std::vector<Case> stored;  // already adopted
  // Ends the run early once it holds for a finding.
  std::function<bool(const Finding&)> enough;
  bool traced = false;  // collect line coverage

  // The two reasons for a search to end.
  bool is_late(double elapsed) const { return seconds && elapsed >= *seconds; }
  bool is_met(int64_t judged, int64_t unjudged_in_row, const Triage& triage) const;
};

// Each worker is a job. With a seed and a number of cases, the result does not depend on how many
// there are.
TargetRecord check(Space space, std::span<Worker> workers, const CheckOptions& options);

// Sets the verdict of a search that has ended.
void conclude(TargetRecord& record, const CheckOptions& options);

// Runs one case as it is.
TargetRecord replay(Runner& runner, Case subject, std::string& log);

}  // namespace fusecheck
