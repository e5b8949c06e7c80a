#include "harness/emulator/synchronization.h"

#include <algorithm>
#include <bit>

#include "harness/emulator/checkers/neighbours.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/checkers/sync.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

const Instruction& instruction_at(const Warp& warp, const Path& path) {
  return warp.block->grid->program.code[path.pc];
}

uint32_t first_lane_value(const Warp& warp, const Path& path, size_t operand) {
  return warp
      .registers[instruction_at(warp, path).operands[operand] + std::countr_zero(path.lanes)];
}

uint32_t barrier_of(const Warp& warp, const Path& path) { return first_lane_value(warp, path, 0); }

BarrierOperation operation_of(const Instruction& instruction) {
  return static_cast<BarrierOperation>(instruction.mode.variant);
}

void leave_barrier(Warp& warp, const Barrier& barrier) {
  for (Path& path : warp.paths) {
    const Instruction& instruction = instruction_at(warp, path);
    const BarrierOperation operation = operation_of(instruction);
    uint32_t* result = &warp.registers[instruction.operands[3]];
    if (operation == BarrierOperation::popc) {
      for (Mask rest = path.lanes; rest != 0; rest &= rest - 1) {
        result[std::countr_zero(rest)] = barrier.votes;
      }
    } else if (operation == BarrierOperation::all || operation == BarrierOperation::any) {
      const bool holds =
          operation == BarrierOperation::all ? barrier.votes == barrier.threads : barrier.votes > 0;
      *result = holds ? *result | path.lanes : *result & ~path.lanes;
    }
    path = {path.pc + 1, path.lanes};
  }
  warp.at_barrier = false;
}

void release_if_complete(Block& block, uint32_t id) {
  Barrier& barrier = block.barriers[id];
  const uint32_t expected = barrier.expected == 0 ? block.live_warps : barrier.expected;
  if (barrier.arrived == 0 || barrier.arrived < expected) return;
  if (barrier.expected == 0) {
    order_block(block);
    ++block.barriers_passed;
    block.last_barrier = barrier.pc;
  }
  for (Warp& warp : block.warps) {
    if (!warp.at_barrier || barrier_of(warp, warp.paths[0]) != id) continue;
    warp.record.known.join(barrier.known);
    leave_barrier(warp, barrier);
  }
  barrier = {};
}

void release_if_complete(Cluster& cluster) {
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) {
      if ((warp.alive & ~warp.at_cluster_barrier) != 0) return;
    }
  }
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) warp.at_cluster_barrier = 0;
  }
  cluster.completed = cluster.arriving;
}

[[noreturn]] void fail_divergent() {
  throw Fault(FaultKind::sync, "only some threads of a warp reach a matrix instruction");
}

// The lanes that wait at a collective like `kind`, with the mask `members`.
Mask lanes_waiting_with(const Warp& warp, Handler kind, Mask members) {
  Mask lanes = 0;
  for (const Path& path : warp.paths) {
    const Instruction& instruction = instruction_at(warp, path);
    if (path.wait != Wait::collective || instruction.run != kind) continue;
    lanes |= path.lanes & lanes_equal_to(&warp.registers[instruction.members], members);
  }
  return lanes;
}

void resume(Warp& warp, Mask lanes) {
  order_lanes(warp);
  for (size_t i = 0, count = warp.paths.size(); i < count; ++i) {
    const Path path = warp.paths[i];
    warp.active = path.lanes & lanes;
    if (warp.active == 0) continue;
    warp.pc = path.pc;
    const Instruction& instruction = instruction_at(warp, path);
    instruction.run(warp, instruction);
    warp.paths[i].lanes &= ~lanes;
    warp.paths.push_back({path.pc + 1, warp.active});
  }
  std::erase_if(warp.paths, [](const Path& path) { return path.lanes == 0; });
}

}  // namespace

void order_lanes(Warp& warp) { warp.record.ordered = warp.block->grid->sanitizer.now; }

void meet_as_whole_warp(Warp& warp) {
  if (warp.active != kAllLanes) fail_divergent();
  order_lanes(warp);
}

bool all_members_active(const Warp& warp, const Instruction& instruction) {
  if (warp.active == warp.alive) return true;
  Mask named = 0;
  for (Mask rest = warp.active; rest != 0; rest &= rest - 1) {
    named |= warp.registers[instruction.members + std::countr_zero(rest)];
  }
  return (named & warp.alive & ~warp.active) == 0;
}

bool finish_collectives(Warp& warp) {
  for (const Path& path : warp.paths) {
    if (path.wait != Wait::collective) continue;
    const Instruction& instruction = instruction_at(warp, path);
    for (Mask rest = path.lanes; rest != 0;) {
      const Mask members = warp.registers[instruction.members + std::countr_zero(rest)];
      const Mask waiting = lanes_waiting_with(warp, instruction.run, members);
      if ((members & warp.alive & ~waiting) == 0) {
        resume(warp, waiting);
        return true;
      }
      rest &= ~waiting;
    }
  }
  return false;
}

bool arrive_at_barrier(Warp& warp) {
  const Path first = warp.paths[0];
  const bool together = std::ranges::all_of(warp.paths, [&](const Path& path) {
    return path.wait == Wait::barrier && barrier_of(warp, path) == barrier_of(warp, first);
  });
  if (!together) return false;

  Block& block = *warp.block;
  const uint32_t id = barrier_of(warp, first);
  if (id >= block.barriers.size()) throw Fault(FaultKind::trap, "a barrier number above 15");
  Barrier& barrier = block.barriers[id];
  barrier.expected = first_lane_value(warp, first, 1) / kWarpSize;
  check_arrival(warp, barrier);
  ++barrier.arrived;
  order_lanes(warp);
  if (barrier.expected != 0) publish(warp, barrier.known);
  for (const Path& path : warp.paths) {
    barrier.threads += std::popcount(path.lanes);
    barrier.votes +=
        std::popcount(path.lanes & warp.registers[instruction_at(warp, path).operands[2]]);
  }
  warp.at_barrier = true;
  if (operation_of(instruction_at(warp, first)) == BarrierOperation::arrive) {
    leave_barrier(warp, barrier);
  }
  release_if_complete(block, id);
  return true;
}

bool reconverge(Warp& warp) {
  const auto first = std::ranges::find(warp.paths, Wait::converge, &Path::wait);
  if (first == warp.paths.end()) return false;
  warp.pc = first->pc;
  if (std::ranges::any_of(warp.paths, [&](const Path& path) { return path.pc != warp.pc; }))
    fail_divergent();
  warp.paths = {{warp.pc + 1, warp.alive}};
  return true;
}

void arrive_at_cluster_barrier(Warp& warp) {
  Cluster& cluster = *warp.block->cluster;
  warp.at_cluster_barrier |= warp.active;
  ++warp.block->grid->sanitizer.now;
  publish(warp, cluster.arriving);
  release_if_complete(cluster);
}

void wait_at_cluster_barrier(Warp& warp) {
  warp.blocked = (warp.at_cluster_barrier & warp.active) != 0;
  if (warp.blocked) return;
  order_lanes(warp);
  warp.record.known.join(warp.block->cluster->completed);
}

void retire(Warp& warp) {
  Block& block = *warp.block;
  Cluster& cluster = *block.cluster;
  if (!cluster.arriving.entries().empty()) release_if_complete(cluster);
  if (warp.alive != 0) return;
  if (--block.live_warps == 0) --cluster.live_blocks;
  if (block.live_warps == 0 && block.tensor_memory) block.grid->sanitizer.tensor_memory.exit(warp);
  if (cluster.blocks.size() > 1) check_exit(warp);
  for (uint32_t id = 0; id < block.barriers.size(); ++id) {
    if (block.barriers[id].arrived != 0) release_if_complete(block, id);
  }
}

}  // namespace fusecheck::emulator
