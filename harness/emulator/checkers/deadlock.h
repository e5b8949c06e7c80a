// Says who waits for what in a cluster that cannot finish.
#pragma once

#include "harness/emulator/fault.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// No thread can go on.
Fault deadlock_of(const Cluster& cluster);
// The instruction budget has run out.
Fault hang_of(const Cluster& cluster);

}  // namespace fusecheck::emulator
