// Takes one failure from its first sighting to a finding: confirms, shrinks and explains it.
#pragma once

#include "fuzz/runner.h"
#include "harness/findings/record.h"
#include "harness/shrink/explanation.h"

namespace fusecheck {

struct Investigation {
  Finding finding;
  std::vector<Need> needs;
  bool minimal = false;   // shrinking came to its end
  bool stateful = false;  // what one call leaves behind makes others fail
};

// It starts no case after `seconds`. Nothing for a hang that does not happen again, which a busy
// machine explains.
std::optional<Investigation> investigate(const Runner& outer, const Failure& found,
                                         double seconds = 70);

}  // namespace fusecheck
