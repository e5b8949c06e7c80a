#include "harness/emulator/checkers/accumulators.h"

#include <unordered_set>

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/ptxas.h"

namespace fusecheck::emulator {

void mark_uses_of_accumulators(Program& program) {
  std::unordered_set<Slot> reached(program.accumulators.begin(), program.accumulators.end());
  const auto meets = [&](const std::vector<Slot>& slots) {
    return std::ranges::any_of(slots, [&](Slot slot) { return reached.contains(slot); });
  };
  for (size_t known = 0; std::exchange(known, reached.size()) < reached.size();) {
    for (const RegisterUse& use : program.uses) {
      if (use.moves && meets(use.reads)) reached.insert(use.writes.begin(), use.writes.end());
    }
  }
  for (size_t pc = 0; pc < program.uses.size(); ++pc) {
    const RegisterUse& use = program.uses[pc];
    program.code[pc].mode.meets_accumulator = meets(use.reads) || meets(use.writes);
  }
}

void note_product(Warp& warp, std::span<const Slot> results) {
  warp.record.results.resize(warp.registers.size() / kWarpSize);
  warp.record.last_product = warp.block->grid->sanitizer.now;
  for (const Slot slot : results)
    warp.record.results[slot / kWarpSize] = {warp.record.last_product, warp.pc};
}

void learn_of_products(Warp& warp) {
  const Warpgroup& group = warp.block->warpgroups[warp.index / kGroupWarps];
  if (group.unit == 0) return;
  warp.record.known.raise(warp_of(group.unit), warp.record.products.done);
  warp.record.known.join(group.known);
}

// Compilers copy accumulators freely in PTX, so a move only passes the mark on.
void check_accumulators(Warp& warp) {
  const Program& program = warp.block->grid->program;
  const RegisterUse& use = program.uses[warp.pc];
  PendingResult newest;
  for (const Slot slot : use.reads) {
    if (warp.record.results[slot / kWarpSize].time > newest.time)
      newest = warp.record.results[slot / kWarpSize];
  }
  if (newest.time > warp.record.products.done && !use.moves) {
    if (use.stores_locally && keeps_arrays_in_registers(program, warp.block->grid->profile)) return;
    const std::optional<bool> guarded = guards_accumulators(program, warp.block->grid->profile);
    if (!guarded)
      unsupported(
          "a read of a wgmma's accumulator with no wait, unless ptxas can be asked about it");
    if (*guarded) {
      warp.record.products.done = warp.record.last_product;
      return learn_of_products(warp);
    }
    Fault fault(FaultKind::race,
                describe_thread(warp, std::countr_zero(warp.active)) +
                    " reads the accumulator of a wgmma that it has not waited for");
    fault.other_source = source_of(program, newest.pc);
    throw fault;
  }
  for (const Slot slot : use.writes) warp.record.results[slot / kWarpSize] = newest;
}

}  // namespace fusecheck::emulator
