// Says what a shrunk failure needs: it makes each odd trait ordinary in turn, and varies each size.
#pragma once

#include "harness/findings/finding.h"
#include "harness/shrink/oddities.h"
#include "harness/shrink/probe.h"

namespace fusecheck {

struct Explanation {
  std::vector<Need> needs;
  Cause cause;
  std::vector<Exclusion> exclusions;
};

// With the probe's budget spent, it claims only what has been shown until then.
Explanation explain(const Space& space, const Failure& failure, const OutputDimensions& outputs,
                    Probe& probe);

// The case with as little changed as it takes for the cause to be absent. Nothing if no need of
// the cause can be taken away.
std::optional<Case> without_cause(const Space& space, const Case& subject, const Cause& cause);

}  // namespace fusecheck
