// Sets blocks up to run, and names their threads.
#pragma once

#include <string>

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// Allocates a cluster's blocks, warps and memory. One Cluster serves many of a grid's in turn.
void build_cluster(Cluster& cluster, Grid& grid);
void start_cluster(Cluster& cluster, uint64_t number);

// The kernel with its template arguments, its grid and its blocks.
std::string describe(const Program& program, const Launch& launch);
std::string describe(Dim3 extent);
// "thread (3, 0, 0) of block (1, 0, 0)"
std::string describe_thread(const Warp& warp, uint32_t lane);

// `thread` is counted over the grid, in whole warps.
std::string describe_thread(const Launch& launch, uint32_t thread);
std::string describe_block(const Launch& launch, uint32_t thread);
// The thread that makes an access, or that has issued it.
std::string describe_thread(const Warp& warp, const Access& access, uint32_t lane);

}  // namespace fusecheck::emulator
