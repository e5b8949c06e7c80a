// Runs a block's warps in turns, with independent thread scheduling inside each.
#pragma once

#include "harness/emulator/warp.h"
#include "harness/numbers/random.h"

namespace fusecheck::emulator {

struct Round {
  bool progress = false;  // some warp executed an instruction
  bool polled = false;    // the block polls memory and has not finished
};

// Gives each warp one turn, in an order and of a length that `schedule` decides.
Round run_round(Block& block, RandomStream& schedule);

}  // namespace fusecheck::emulator
