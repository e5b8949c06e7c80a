// Pinned and managed memory that work on a stream uses, and that the host has not waited for.
// Nothing announces what host code does, so the bytes are compared, or hidden in an experiment. An
// audited command cannot be repeated, and there the pages that the work uses are guarded too.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "harness/emulator/address_map.h"

namespace fusecheck::emulator {

class HostMemory {
 public:
  // A piece of work, by its place on its stream.
  struct Work {
    uintptr_t stream = 0;
    uint64_t number = 0;
    std::string what;
  };
  // Notes a suspicion, and says whether this run is the experiment for it.
  using Suspects = std::function<bool(const std::string& message)>;
  using Report = std::function<void(const std::string& problem)>;

  // With this, pages are guarded. It is called as work is issued, for the way to report on it.
  std::function<Report()> reporter;

  void add(const Work& work, const Extent& extent, const Range& range, const Suspects& suspects);
  // The host has waited for those that `is_done` holds for.
  void retire(const std::function<bool(const Work&)>& is_done);
  void forget(uint64_t allocation);

  // Host code stops running. Says what it has changed too early, if anything.
  std::optional<std::string> enter_device();
  void leave_device();
  // Reports what host code has touched so far.
  void lift_guards();

 private:
  struct Use {
    Work work;
    uint64_t allocation = 0;
    std::byte* start = nullptr;
    std::vector<std::byte> bytes;  // as the device has left them
    std::string name;
    bool writes = false;
    bool hidden = false;  // the host sees zeros, as if the work had not been done yet
    Run whole;            // of which `bytes` may be only the start
    Run guarded;
    size_t digest = 0;  // of the whole, if it is only read
    Report report;
  };

  Run pages_to_guard(Run used, const Range& range) const;
  void set_guards();

  std::vector<Use> uses_;
  // For each allocation, from the first result that the host has waited for to the last.
  std::map<uint64_t, Run> delivered_;
  bool is_guarding_ = false;
};

}  // namespace fusecheck::emulator
