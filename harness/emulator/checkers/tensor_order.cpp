// When tcgen05's asynchronous work is known to be done.
#include "harness/emulator/block.h"
#include "harness/emulator/checkers/neighbours.h"
#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {

TensorAccesses::OfBlock& TensorAccesses::of(const Block& block) {
  OfBlock& state = blocks_[&block];
  state.warps.resize(block.warps.size());
  return state;
}

uint32_t TensorAccesses::unit(const Warp& warp, TensorWork work) {
  OfWarp& own = of(warp);
  uint32_t& unit = own.units[static_cast<size_t>(work)];
  if (unit != 0) return unit;
  Order& order = warp.block->grid->sanitizer.order;
  unit = order.add_unit(*warp.block);
  if (work == TensorWork::products) own.issuing = order.add_unit(*warp.block);
  units_.insert_or_assign(unit, Unit{work, thread_of(warp), own.issuing});
  return unit;
}

// A load comes after its warp's earlier stores, which are therefore done too.
void TensorAccesses::complete_load(Warp& warp, uint32_t time) {
  for (const TensorWork work : {TensorWork::loads, TensorWork::stores}) {
    if (const uint32_t unit = of(warp).units[static_cast<size_t>(work)]; unit != 0)
      warp.record.known.raise(warp_of(unit), time);
  }
}

void TensorAccesses::wait(Warp& warp, TensorWork work) {
  OfWarp& own = of(warp);
  if (work == TensorWork::stores) {
    warp.record.known.raise(warp_of(unit(warp, work)), warp.block->grid->sanitizer.now);
  } else if (!own.open_loads.empty()) {
    complete_load(warp, own.open_loads.back().second);
    own.open_loads.clear();
  }
}

void TensorAccesses::note_load(const Warp& warp, uint32_t load) {
  auto& open = of(warp).open_loads;
  std::erase_if(open, [&](const auto& one) { return one.first == load; });
  open.emplace_back(load, warp.block->grid->sanitizer.now);
}

// A value that is used has arrived. CUTLASS and FlashAttention count on that in place of a wait.
void TensorAccesses::use_load(Warp& warp, uint32_t load) {
  for (const auto& [open, time] : of(warp).open_loads) {
    if (open == load) complete_load(warp, time);
  }
}

void TensorAccesses::fence(Warp& warp) {
  if (const uint32_t issuing = of(warp).issuing; issuing != 0)
    warp.record.known.raise(warp_of(issuing), warp.block->grid->sanitizer.now);
}

// It also completes what other warps had issued ahead of this one's products.
void TensorAccesses::commit(const Warp& warp, Block& owner, MBarrier& barrier) {
  const uint32_t own = unit(warp, TensorWork::products);
  const uint32_t now = ++warp.block->grid->sanitizer.now;
  if (&owner != warp.block) note_visitor(owner, {now, own, warp.pc});
  publish(warp, barrier.arriving);
  barrier.arriving.raise(warp_of(own), now);
  for (const Block& block : warp.block->cluster->blocks) {
    for (const OfWarp& other : of(block).warps) {
      if (other.issuing == 0) continue;
      barrier.arriving.raise(warp_of(other.units[static_cast<size_t>(TensorWork::products)]),
                             Observer{warp}.time_of(warp_of(other.issuing)));
    }
  }
}

bool TensorAccesses::precedes(const Visit& earlier, const TensorIssue& issue,
                              const Visit& visit) const {
  if (earlier.time == 0 || earlier.thread == visit.thread) return true;
  const Order& order = issue.warp.block->grid->sanitizer.order;
  if (order.precedes(earlier, {issue.warp}, true)) return true;
  const Unit& other = units_.at(earlier.thread);
  // A warp's loads and stores keep their order: CUTLASS's stream-K reads its own back with no wait.
  if (issue.work != TensorWork::products)
    return other.work != TensorWork::products && other.thread == thread_of(issue.warp) &&
           visit.thread >= kFirstAsyncThread;
  return other.work == TensorWork::products &&
         order.precedes({earlier.time, other.issuing}, {issue.warp}, true);
}

std::optional<Fault> stuck_for_tensor_memory(const Block& block) {
  if (!block.tensor_memory || block.live_warps == 0) return std::nullopt;
  const TensorMemory::State& state = block.tensor_memory->state;
  if (!state.request || state.request->is_served) return std::nullopt;
  const TensorRequest& request = *state.request;
  const Program& program = block.grid->program;
  uint32_t held = 0;
  for (const TensorAllocation& allocation : state.allocations) held += allocation.columns.count;
  const bool lacks_room = !request.frees && held != 0 &&
                          (program.cta_group == 1 || held + request.columns.count > kTensorColumns);
  // A block that is done waits here for a partner that is stuck at an mbarrier, which tells more.
  const Block& other = block.cluster->blocks[(block.rank ^ 1U) % block.cluster->blocks.size()];
  if (!lacks_room && std::ranges::any_of(other.warps, [](const Warp& warp) {
        return warp.alive != 0 && warp.record.failed_wait.barrier != nullptr;
      }))
    return std::nullopt;
  Fault fault(FaultKind::sync,
              describe_thread(block.warps[request.warp], 0) + " waits for ever to " +
                  (request.frees ? "free " : "allocate ") + std::to_string(request.columns.count) +
                  " columns of tensor memory: " +
                  (lacks_room ? "its block holds " + std::to_string(held) + " of the 512"
                              : "the other block of its pair does not do the same"));
  fault.source = source_of(program, request.pc);
  const auto alive =
      std::ranges::find_if(other.warps, [](const Warp& warp) { return warp.alive != 0; });
  fault.other_source =
      source_of(program, lacks_room ? state.allocations.back().pc
                                    : (alive == other.warps.end() ? other.warps[0] : *alive).pc);
  return fault;
}

}  // namespace fusecheck::emulator
