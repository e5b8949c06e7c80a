// Runs a cluster's warps in turns, with independent thread scheduling inside each.
#pragma once

#include "harness/emulator/warp.h"
#include "harness/numbers/random.h"

namespace fusecheck::emulator {

struct Round {
  bool progress = false;  // some warp executed an instruction
  bool worked = false;    // and did more than wait in vain
  bool polled = false;    // some warp polls memory
  bool spun = false;      // and at the same place as before
};

// Gives each warp one turn, in an order and of a length that `schedule` decides.
Round run_round(Cluster& cluster, RandomStream& schedule);

}  // namespace fusecheck::emulator
