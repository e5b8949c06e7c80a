// The phases of mbarriers. Their state is kept beside shared memory, whose bytes only get a mark.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// Addresses are the host's. Each of these throws a Fault for a use that PTX leaves undefined.
void initialize_mbarrier(Warp& warp, uint32_t lane, uint64_t address, uint32_t count);
MBarrier& use_mbarrier(Warp& warp, uint32_t lane, uint64_t address);
// Counts arrivals, once what they release is in `barrier.arriving`.
void arrive(MBarrier& barrier, const Warp& warp, uint32_t lane, uint32_t count);
void expect_bytes(MBarrier& barrier, const Warp& warp, int64_t bytes);
// An asynchronous copy, which has just been done, signals the barrier.
void complete_bytes(MBarrier& barrier, Warp& warp, const AsyncIssue& issue, uint32_t bytes);
// The unit of the copies that signal the barrier.
uint32_t unit_of(MBarrier& barrier, const Warp& warp);

}  // namespace fusecheck::emulator
