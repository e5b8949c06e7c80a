// Checks the use of warp masks and barriers. The scheduler itself finds deadlocks.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// A lane must be among the members that it names.
void check_membership(const Warp& warp, const Instruction& instruction);
// The lanes of a shuffle whose source takes no part in it, and whose results an experiment
// replaces.
Mask check_shuffle_sources(const Warp& warp, const Instruction& instruction,
                           const std::array<uint32_t, kWarpSize>& sources);

// When a whole warp has come to a barrier.
void check_arrival(Warp& warp, Barrier& barrier);

// Returning before a barrier is fine. Going round it, to a store that the others reach through it,
// is not. These two see that.
void note_global_store(Warp& warp, const Instruction& instruction);
void note_exit(Warp& warp);

}  // namespace fusecheck::emulator
