// The time of a run that has gone to cases which were stopped before they ended.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "harness/findings/reason.h"

namespace fusecheck {

class LostTime {
 public:
  // Cases that ran side by side, in several jobs, have lost the same seconds.
  void add(const Reason& reason, double seconds, double now) {
    const double lost = std::min(seconds, now - last_end_);
    by_reason_[reason] += lost;
    total_ += lost;
    last_end_ = now;
  }

  // The main reason, if more than half of a run that long is lost.
  std::optional<Reason> most_of(double run_seconds) const {
    if (2 * total_ <= run_seconds) return std::nullopt;
    return std::ranges::max_element(by_reason_, {}, &std::pair<const Reason, double>::second)
        ->first;
  }

 private:
  std::map<Reason, double> by_reason_;
  double total_ = 0;
  double last_end_ = 0;
};

}  // namespace fusecheck
