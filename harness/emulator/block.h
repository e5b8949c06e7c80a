// Sets a block up to run, and names its threads.
#pragma once

#include <string>

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// Allocates a block's warps and memory. One Block serves many of a grid's blocks in turn.
void build_block(Block& block, Grid& grid);
void start_block(Block& block, uint64_t number);

std::string describe(Dim3 extent);
// "thread (3, 0, 0) of block (1, 0, 0)"
std::string describe_thread(const Warp& warp, uint32_t lane);

// `thread` is counted over the grid, in whole warps.
std::string describe_thread(const Grid& grid, uint32_t thread);

}  // namespace fusecheck::emulator
