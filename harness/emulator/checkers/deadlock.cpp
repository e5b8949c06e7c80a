#include "harness/emulator/checkers/deadlock.h"

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/tensor_accesses.h"

namespace fusecheck::emulator {
namespace {

// Names a thread that runs if there is one: the others only wait for it.
Fault stuck_thread(const Cluster& cluster, FaultKind kind, const std::string& what) {
  const Warp* culprit = nullptr;
  Path place;
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        if (culprit != nullptr && path.wait >= place.wait) continue;
        culprit = &warp;
        place = path;
      }
    }
  }
  if (culprit == nullptr) return {kind, "a block " + what};
  Fault fault(kind, describe_thread(*culprit, std::countr_zero(place.lanes)) + " " + what);
  fault.source = source_of(culprit->block->grid->program, place.pc);
  return fault;
}

// A phase that has begun tells more than one that nobody has come to.
int how_telling(const MBarrier& barrier) {
  if (barrier.bytes != 0) return 3;
  return barrier.pending < barrier.expected ? 2 : 1;
}

std::string describe_phase(const MBarrier& barrier) {
  if (barrier.bytes > 0)
    return std::to_string(barrier.bytes) + " more bytes are expected than are copied";
  if (barrier.bytes < 0)
    return std::to_string(-barrier.bytes) + " more bytes are copied than are expected";
  return "phase " + std::to_string(barrier.phase) + " lacks " + std::to_string(barrier.pending) +
         " of its " + std::to_string(barrier.expected) + " arrivals";
}

}  // namespace

Fault deadlock_of(const Cluster& cluster) {
  for (const Block& block : cluster.blocks) {
    if (std::optional<Fault> fault = stuck_for_tensor_memory(block)) return *fault;
  }
  const Warp* waiter = nullptr;
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) {
      const MBarrier* barrier = warp.record.failed_wait.barrier;
      if (warp.alive == 0 || warp.at_barrier || barrier == nullptr) continue;
      if (waiter == nullptr ||
          how_telling(*barrier) > how_telling(*waiter->record.failed_wait.barrier))
        waiter = &warp;
    }
  }
  if (waiter == nullptr)
    return stuck_thread(cluster, FaultKind::sync, "waits for threads that never arrive");
  const auto [barrier, pc, lane] = waiter->record.failed_wait;
  const Program& program = waiter->block->grid->program;
  Fault fault(FaultKind::sync, describe_thread(*waiter, lane) +
                                   " waits for ever at an mbarrier: " + describe_phase(*barrier));
  fault.source = source_of(program, pc);
  fault.other_source = source_of(program, barrier->last_pc);
  return fault;
}

Fault hang_of(const Cluster& cluster) {
  const uint64_t budget = cluster.blocks[0].grid->profile.instruction_budget;
  return stuck_thread(cluster, FaultKind::hang,
                      "still runs after " + std::to_string(budget) + " warp instructions");
}

}  // namespace fusecheck::emulator
