// The running launch and those before it that it may overlap if it is a programmatic dependent
// launch. It says which of them a visit belongs to.
#pragma once

#include "harness/emulator/checkers/order.h"

namespace fusecheck::emulator {

class Launches {
 public:
  explicit Launches(const Order& order) : order_(order) {}

  void forget() {
    current_ = {};
    overlapped_.clear();
  }
  // Before the order forgets the last launch.
  void begin(const Program& program, const Launch& launch, uint32_t now);
  // Throws a Fault if the launch has read its arguments without ever waiting for them.
  void end() const;

  uint32_t began() const { return current_.began; }
  // Visits up to this time come before all of the running launch.
  uint32_t settled() const {
    return overlapped_.empty() ? current_.began : overlapped_.back().began;
  }

  // griddepcontrol.launch_dependents
  void note_trigger(const Warp& warp, uint32_t now);
  // Throws a Fault for an early read of what an operator has just written.
  void note_read(const Observer& observer, const Range& range, uint64_t address) {
    if (current_.launch.overlaps != Launch::Overlaps::nothing) note_early(observer, range, address);
  }
  // For a visit of an earlier launch.
  bool may_overlap(const Visit& earlier, bool wrote, const Observer& observer) const;

  // The thread or the asynchronous operation.
  std::string describe(const Visit& visit) const;
  std::string source_of(const Visit& visit) const;

 private:
  struct Record {
    const Program* program = nullptr;
    std::weak_ptr<bool> alive;
    Launch launch;
    uint32_t began = 0;
    std::vector<uint32_t> unit_blocks;
    std::unordered_map<Actor, uint32_t> triggers;
    std::optional<Visit> early_read;  // of an argument, before griddepcontrol.wait
    bool late_read = false;
    bool triggers_late = false;  // some warp has waited first, so all before this launch are done
  };

  void note_early(const Observer& observer, const Range& range, uint64_t address);
  const Record& record_of(const Visit& visit) const;

  const Order& order_;
  Record current_;
  std::deque<Record> overlapped_;  // the latest first
};

}  // namespace fusecheck::emulator
