// A moment at which work must stop. Ctrl-C can bring it forward.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "harness/common/stopwatch.h"

namespace fusecheck {

constexpr double kForever = std::numeric_limits<double>::infinity();

class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(double seconds, const std::atomic<bool>* interrupted = nullptr)
      : seconds_(seconds), interrupted_(interrupted) {}

  double seconds_left() const {
    return interrupted_ != nullptr && *interrupted_ ? 0
                                                    : std::max(seconds_ - clock_.seconds(), 0.0);
  }
  bool passed() const { return seconds_left() == 0; }
  // The earlier of this one and so many seconds from now.
  Deadline within(double seconds) const {
    return Deadline(std::min(seconds, seconds_left()), interrupted_);
  }

 private:
  Stopwatch clock_;
  double seconds_ = kForever;
  const std::atomic<bool>* interrupted_ = nullptr;
};

}  // namespace fusecheck
