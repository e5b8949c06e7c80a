// What cp.async shares with the mbarriers that track it.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// The open copies of the active lanes are done for whoever is ordered after this moment.
void hand_over_copies(Warp& warp);

}  // namespace fusecheck::emulator
