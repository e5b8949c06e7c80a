#include "harness/emulator/checkers/neighbours.h"

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

[[noreturn]] void fail_after_exit(const Block& owner, const Visit& visit) {
  const Grid& grid = *owner.grid;
  Fault fault(FaultKind::race, grid.sanitizer.launches.describe(visit) +
                                   " uses the shared memory of block " + describe(owner.index) +
                                   ", which may have exited");
  fault.source = source_of(grid.program, visit.pc());
  fault.other_source = source_of(grid.program, owner.warps[0].pc);
  throw fault;
}

}  // namespace

void note_visitor(Block& owner, const Visit& visit) {
  if (owner.live_warps == 0) fail_after_exit(owner, visit);
  for (Visit& known : owner.visitors) {
    if (warp_of(known.thread) != warp_of(visit.thread)) continue;
    known = visit;
    return;
  }
  owner.visitors.push_back(visit);
}

void check_exit(const Warp& warp) {
  Block& block = *warp.block;
  publish(warp, block.known_at_exit);
  if (block.live_warps > 0) return;
  const AsyncIssue exit{.known = block.known_at_exit};
  for (const Visit& visit : block.visitors) {
    if (!block.grid->sanitizer.order.precedes(visit, {warp, &exit})) fail_after_exit(block, visit);
  }
}

}  // namespace fusecheck::emulator
