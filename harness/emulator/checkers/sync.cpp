#include "harness/emulator/checkers/sync.h"

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

std::string source_at(const Warp& warp, uint32_t pc) {
  return source_of(warp.block->grid->program, pc);
}

// A compiler may copy a barrier, so two are different only if their source lines say so.
bool differ(const Warp& warp, uint32_t pc, uint32_t other) {
  return pc != other && source_at(warp, pc) != source_at(warp, other);
}

bool is_in_loop(const Program& program, uint32_t pc) {
  return std::any_of(program.code.begin() + pc, program.code.end(), [&](const Instruction& later) {
    return later.flow == Flow::jump && later.target <= pc;
  });
}

}  // namespace

void check_membership(const Warp& warp, const Instruction& instruction) {
  if (instruction.mode.names_all_lanes) return;
  const uint32_t* members = &warp.registers[instruction.members];
  Mask named = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) named |= members[lane] & kLaneBits[lane];
  if (const Mask outside = warp.active & ~named; outside != 0) {
    throw Fault(FaultKind::sync, describe_thread(warp, std::countr_zero(outside)) +
                                     " is not in the mask that it gives a warp instruction");
  }
}

Mask check_shuffle_sources(const Warp& warp, const Instruction& instruction,
                           const std::array<uint32_t, kWarpSize>& sources) {
  if (instruction.mode.names_all_lanes && warp.alive == kAllLanes) return 0;
  const uint32_t* members = &warp.registers[instruction.members];
  Mask everywhere = warp.alive;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) everywhere &= members[lane];
  if (everywhere == kAllLanes) return 0;
  Mask absent = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    absent |= (~(members[lane] & warp.alive) >> sources[lane] & 1U) << lane;
  absent &= warp.active;
  if (absent == 0) return 0;
  const Grid& grid = *warp.block->grid;
  const bool replaced = grid.sanitizer.undefined(grid.program, warp.pc, [&] {
    const int lane = std::countr_zero(absent);
    return Suspect{Suspicion::sync,
                   describe_thread(warp, lane) + " shuffles from lane " +
                       std::to_string(sources[lane]) + ", which takes no part in the shuffle",
                   source_at(warp, warp.pc)};
  });
  return replaced ? absent : 0;
}

void check_arrival(Warp& warp, Barrier& barrier) {
  const uint32_t pc = warp.paths[0].pc;
  const Program& program = warp.block->grid->program;
  for (const Path& path : warp.paths) {
    if (!program.code[path.pc].mode.aligned || !differ(warp, pc, path.pc)) continue;
    warp.pc = path.pc;
    throw Fault(FaultKind::sync, describe_thread(warp, std::countr_zero(path.lanes)) +
                                     " waits at one barrier, and others of its warp at another: " +
                                     source_at(warp, pc));
  }
  if (barrier.arrived == 0) barrier.pc = pc;
  std::string& split = warp.block->grid->sanitizer.split_barrier;
  if (barrier.expected == 0 && program.code[pc].mode.aligned && split.empty() &&
      differ(warp, pc, barrier.pc)) {
    split = "some warps wait at " + source_at(warp, barrier.pc) + ", and others at " +
            source_at(warp, pc);
  }
}

void note_global_store(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  warp.record.last_store = {warp.pc, warp.active, block.barriers_passed};
  const FinalStore& left = block.left_after;
  if (left.lanes == 0 || left.pc != warp.pc || left.barriers_passed == block.barriers_passed)
    return;
  const Program& program = block.grid->program;
  // With no line, the store may be two that the compiler has merged.
  if (instruction.location < 0 || program.locations[instruction.location].line == 0 ||
      is_in_loop(program, warp.pc)) {
    block.left_after = {};
    return;
  }
  warp.pc = block.last_barrier;
  throw Fault(FaultKind::sync, describe_thread(block.grid->launch, block.left_thread) +
                                   " goes round a barrier that others of its block wait at");
}

void note_exit(Warp& warp) {
  Block& block = *warp.block;
  const Mask lanes = warp.record.last_store.lanes & warp.active;
  if (lanes == 0 || warp.record.last_store.barriers_passed != block.barriers_passed) return;
  block.left_after = warp.record.last_store;
  block.left_thread = thread_of(warp, std::countr_zero(lanes));
}

}  // namespace fusecheck::emulator
