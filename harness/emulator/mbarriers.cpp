#include "harness/emulator/mbarriers.h"

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t kMaxArrivals = (1U << 20U) - 1;
constexpr uint64_t kMark = 0x7fc17fc27fc37fc4;  // NaN, to whoever takes it for data

[[noreturn]] void misuse(FaultKind kind, const Warp& warp, uint32_t lane, const std::string& what,
                         std::optional<uint32_t> other_pc = {}) {
  Fault fault(kind, describe_thread(warp, lane) + " " + what);
  if (other_pc) fault.other_source = source_of(warp.block->grid->program, *other_pc);
  throw fault;
}

void end_phase_if_complete(MBarrier& barrier) {
  if (barrier.pending != 0 || barrier.bytes != 0) return;
  ++barrier.phase;
  barrier.pending = barrier.expected;
  barrier.completed = barrier.arriving;
}

}  // namespace

void initialize_mbarrier(Warp& warp, uint32_t lane, uint64_t address, uint32_t count) {
  if (count == 0 || count > kMaxArrivals)
    misuse(FaultKind::sync, warp, lane, "gives an mbarrier a count of " + std::to_string(count));
  *std::bit_cast<uint64_t*>(address) = kMark;
  MBarrier& barrier = warp.block->cluster->mbarriers[address];
  barrier = {.valid = true,
             .expected = count,
             .pending = count,
             .initialized = {++warp.block->grid->sanitizer.now, thread_of(warp, lane), warp.pc},
             .last_pc = warp.pc,
             .unit = barrier.unit};
}

MBarrier& use_mbarrier(Warp& warp, uint32_t lane, uint64_t address) {
  Cluster& cluster = *warp.block->cluster;
  const Grid& grid = *warp.block->grid;
  MBarrier& barrier = cluster.mbarriers[address];
  if (!barrier.valid)
    misuse(FaultKind::sync, warp, lane, "uses an mbarrier that is not initialized");
  const Visit& made = barrier.initialized;
  if (*std::bit_cast<const uint64_t*>(address) != kMark) {
    misuse(FaultKind::sync, warp, lane,
           "uses an mbarrier that a store or a copy has overwritten since it was initialized",
           made.pc());
  }
  if (warp_of(made.thread) != warp_of(thread_of(warp)) &&
      !grid.sanitizer.order.precedes(made, {warp})) {
    misuse(FaultKind::race, warp, lane,
           "uses an mbarrier while " + describe_thread(grid.launch, made.thread) +
               " initializes it, with nothing to order them",
           made.pc());
  }
  return barrier;
}

void arrive(MBarrier& barrier, const Warp& warp, uint32_t lane, uint32_t count) {
  if (count > barrier.pending) {
    misuse(FaultKind::sync, warp, lane,
           "arrives at an mbarrier whose phase has had all of its " +
               std::to_string(barrier.expected) + " arrivals" +
               (barrier.bytes != 0 ? ", but not the bytes that it expects" : ""),
           barrier.last_pc);
  }
  barrier.pending -= count;
  barrier.last_pc = warp.pc;
  end_phase_if_complete(barrier);
}

void expect_bytes(MBarrier& barrier, const Warp& warp, int64_t bytes) {
  barrier.bytes += bytes;
  barrier.last_pc = warp.pc;
  if (bytes < 0) end_phase_if_complete(barrier);
}

void complete_bytes(MBarrier& barrier, Warp& warp, const AsyncIssue& issue, uint32_t bytes) {
  barrier.arriving.join(issue.known);
  barrier.arriving.raise(warp_of(barrier.unit), warp.block->grid->sanitizer.now);
  barrier.bytes -= bytes;
  end_phase_if_complete(barrier);
}

uint32_t unit_of(MBarrier& barrier, const Warp& warp) {
  if (barrier.unit == 0) barrier.unit = warp.block->grid->sanitizer.order.add_unit(*warp.block);
  return barrier.unit;
}

}  // namespace fusecheck::emulator
