// Pinned and managed memory that work on a stream uses, and that the host has not waited for.
// Nothing announces what host code does, so the bytes are compared, or hidden in an experiment.
#pragma once

#include <functional>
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

  void add(const Work& work, const Extent& extent, const Range& range, const Suspects& suspects);
  // The host has waited for those that `is_done` holds for.
  void retire(const std::function<bool(const Work&)>& is_done);
  void forget(uint64_t allocation);

  // Host code stops running. Says what it has changed too early, if anything.
  std::optional<std::string> enter_device();
  void leave_device();

 private:
  struct Use {
    Work work;
    uint64_t allocation = 0;
    std::byte* start = nullptr;
    std::vector<std::byte> bytes;  // as the device has left them
    std::string name;
    bool writes = false;
    bool hidden = false;  // the host sees zeros, as if the work had not been done yet
  };

  std::vector<Use> uses_;
};

}  // namespace fusecheck::emulator
