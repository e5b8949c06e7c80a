// Which device each stream belongs to, and which streams wait for each other without being told to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "harness/emulator/thread_state.h"

namespace fusecheck::emulator {

class StreamHandles {
 public:
  using Handle = uintptr_t;

  // A stream of the current device. A blocking one and the default one wait for each other.
  void add(Handle stream, bool blocks) { made_[stream] = {current_ordinal(), blocks}; }

  // The default streams have the same handles on every device. This gives a handle that means the
  // current device's, whichever is current later.
  static Handle distinct(Handle stream) {
    const bool is_shared = stream == 0 || stream == kPerThread;
    return is_shared ? stream | static_cast<Handle>(current_ordinal()) << kDeviceShift : stream;
  }
  static bool is_default(Handle stream) { return (stream & ~kDeviceBits) == 0; }
  static bool is_per_thread(Handle stream) { return (stream & ~kDeviceBits) == kPerThread; }

  // Nothing for one that was not made here, such as a graph's branch.
  std::optional<int> device_of(Handle stream) const { return owner_of(distinct(stream)); }

  // The rest take distinct handles.
  bool may_be_on(Handle stream, int device) const {
    return owner_of(stream).value_or(device) == device;
  }
  bool are_apart(Handle a, Handle b) const {
    const std::optional<int> device = owner_of(a);
    return device && !may_be_on(b, *device);
  }
  bool wait_for_each_other(Handle a, Handle b) const {
    return ((is_default(a) && blocks(b)) || (is_default(b) && blocks(a))) && !are_apart(a, b);
  }

 private:
  static constexpr Handle kPerThread = 2;
  static constexpr unsigned kDeviceShift = 56;
  static constexpr Handle kDeviceBits = Handle{0xf} << kDeviceShift;

  struct Made {
    int device = 0;
    bool blocks = false;
  };

  std::optional<int> owner_of(Handle stream) const {
    if (is_default(stream) || is_per_thread(stream))
      return static_cast<int>(stream >> kDeviceShift);
    const auto found = made_.find(stream);
    return found == made_.end() ? std::nullopt : std::optional(found->second.device);
  }
  bool blocks(Handle stream) const {
    const auto found = made_.find(stream);
    return is_per_thread(stream) || (found != made_.end() && found->second.blocks);
  }

  std::map<Handle, Made> made_;
};

}  // namespace fusecheck::emulator
