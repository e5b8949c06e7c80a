// More cases for each variant that Triton has compiled, since a compile costs fifty small cases.
#pragma once

#include <deque>

#include "fuzz/runner.h"
#include "fuzz/sources/planned.h"
#include "harness/axes/axes.h"

namespace fusecheck {

// It depends only on the seed and on what it is told, in that order.
class Variations {
 public:
  Variations(const Axes& axes, uint64_t seed) : axes_(axes), seed_(seed) {}

  std::vector<Planned> next_round();
  // For every case of the run. `compiled` says that it launched a variant that none had before.
  void observe(const Planned& planned, const Attempt& attempt, bool compiled);

 private:
  struct Tries {
    int all = 0;
    int compiled = 0;
  };

  Planned vary(const Case& model);
  bool is_free(size_t thing);

  const Axes& axes_;
  uint64_t seed_;
  uint64_t made_ = 0;
  std::deque<std::pair<Case, int>> models_;  // with how many variations each is still due
  std::map<size_t, Tries> tries_;            // as in `Planned::varied`
};

}  // namespace fusecheck
