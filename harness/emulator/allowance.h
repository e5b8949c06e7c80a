// How long an audited launch may run. One that streams through much memory gets more than the
// budget, as long as its blocks keep ending, and at a pace that brings all of them in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "harness/emulator/fault.h"

namespace fusecheck::emulator {

// All counts are of warp instructions.
class Allowance {
 public:
  static constexpr uint64_t kBytesForBudget = uint64_t{64} << 20U;

  // For a launch whose arguments point to so many bytes.
  Allowance(uint64_t budget, uint64_t bytes)
      : budget_(std::min(budget, kEndless)),
        whole_(static_cast<uint64_t>(
            std::clamp(static_cast<double>(budget_) * static_cast<double>(bytes) / kBytesForBudget,
                       static_cast<double>(budget_), static_cast<double>(kEndless)))) {}

  // As a cluster starts, after `started` others. Gives what may be spent until the next one does.
  uint64_t for_next(uint64_t executed, uint64_t started, uint64_t clusters) const {
    if (executed > budget_ &&
        (executed > whole_ || executed / std::max<uint64_t>(started, 1) > whole_ / clusters)) {
      throw Fault(FaultKind::too_long,
                  "a launch would take more than " + std::to_string(whole_) +
                      " warp instructions, and was stopped; --timeout raises that budget");
    }
    return std::min(budget_, whole_ - executed);
  }

 private:
  static constexpr uint64_t kEndless = uint64_t{1} << 62U;

  uint64_t budget_;
  uint64_t whole_;
};

}  // namespace fusecheck::emulator
