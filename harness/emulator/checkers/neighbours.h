// Checks that a block does not exit while another of its cluster may still use its shared memory.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// `visit` is to the shared memory of `owner`, from another block.
void note_visitor(Block& owner, const Visit& visit);
// After all of a warp's lanes have exited.
void check_exit(const Warp& warp);

}  // namespace fusecheck::emulator
