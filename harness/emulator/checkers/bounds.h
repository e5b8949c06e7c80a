// Checks a warp's memory access against the exact bounds and alignment of what it touches.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

struct Access {
  Space space = Space::generic;
  uint32_t bytes = 0;  // for each lane
  uint32_t alignment = 1;
  bool writes = false;
  bool atomic = false;
  std::array<uint64_t, kWarpSize> addresses;
};

// Turns the active lanes' addresses into host addresses, or throws a Fault that names the thread
// and the nearest allocation.
void translate(Warp& warp, Access& access);

}  // namespace fusecheck::emulator
