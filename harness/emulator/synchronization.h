// Decides when lanes that wait at a warp collective or a barrier may go on.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

enum class BarrierOperation : uint8_t { sync, arrive, popc, all, any };

inline Mask lanes_equal_to(const uint32_t* values, uint32_t value) {
  Mask lanes = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    lanes |= static_cast<Mask>(values[lane] == value) << lane;
  }
  return lanes;
}

// What any of its lanes has done now comes before what any does next.
void order_lanes(Warp& warp);
// The same for a matrix instruction, which throws a Fault unless all 32 lanes execute it.
void meet_as_whole_warp(Warp& warp);

// Whether a collective can finish at once, because every lane that it names is executing it.
bool all_members_active(const Warp& warp, const Instruction& instruction);

// Runs each collective whose members all wait with the same mask, at whichever instruction.
// Returns whether there was one.
bool finish_collectives(Warp& warp);

// Counts the warp in if all its lanes wait at one barrier. Returns whether they do.
bool arrive_at_barrier(Warp& warp);

// Joins the lanes that wait for their warp at a matrix instruction, once no others can run. Returns
// whether there were any, and throws a Fault if others wait elsewhere.
bool reconverge(Warp& warp);

void arrive_at_cluster_barrier(Warp& warp);
// Blocks the active lanes until the phase that they arrived in is over.
void wait_at_cluster_barrier(Warp& warp);

// After some of a warp's lanes have exited: no barrier waits for them.
void retire(Warp& warp);

}  // namespace fusecheck::emulator
