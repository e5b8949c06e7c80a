// What instructions announce as they run. They know no checker and no clock but through these.
#pragma once

#include "harness/emulator/checkers/accumulators.h"
#include "harness/emulator/checkers/neighbours.h"
#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator::announce {

inline Sanitizer& checkers_of(const Warp& warp) { return warp.block->grid->sanitizer; }

// Once its bounds have been checked. An experiment may point lanes elsewhere.
inline void access(Warp& warp, const Instruction& instruction, Access& made) {
  checkers_of(warp).observe(warp, instruction, made);
  if (!instruction.mode.polls) return;
  warp.polled = true;
  const uint64_t address = made.addresses[std::countr_zero(made.lanes)];
  warp.spun |= std::exchange(warp.last_polled, address) == address;
}

// An atomic has changed a value, and tells its thread the old one.
inline void turn(const Warp& warp, uint32_t lane, uint64_t old) {
  checkers_of(warp).contention.note_turn(thread_of(warp, lane), old);
}

inline void acquire(Warp& warp, Scope scope) { acquire_fence(warp, scope); }
inline void release(Warp& warp, Scope scope) { release_fence(warp, scope); }
inline void proxy_fence(Warp& warp) { fence_async_proxy(warp); }

// ---- Asynchronous operations

// Gives the first thread of a new unit that does them.
inline uint32_t unit(const Block& block) { return block.grid->sanitizer.order.add_unit(block); }
// The operation comes after all that the warp has done and learnt.
inline void issue(const Warp& warp, AsyncIssue& operation) { publish(warp, operation.known); }
// A mark for all that has been issued so far, which a later completion names.
inline uint32_t mark(const Warp& warp) { return checkers_of(warp).now; }
inline void completion(Warp& warp, uint32_t of_unit, uint32_t up_to_mark) {
  warp.record.known.raise(warp_of(of_unit), up_to_mark);
}
inline void completion(Warp& warp, const OpenCopy& copy, const Access& lanes) {
  checkers_of(warp).complete_copy(warp, lanes, copy.pc, copy.issued);
}

// Gives the units that read and that write for it.
inline std::pair<uint32_t, uint32_t> bulk_store(Warp& warp) {
  WarpRecord& record = warp.record;
  if (record.bulk_reader == 0) {
    record.bulk_reader = unit(*warp.block);
    record.bulk_writer = unit(*warp.block);
  }
  return {record.bulk_reader, record.bulk_writer};
}
inline void commit_bulk_stores(Warp& warp) {
  warp.record.bulk_stores.committed.push_back(mark(warp));
}
inline void wait_for_bulk_stores(Warp& warp, uint64_t left_open, bool only_reads) {
  WarpRecord& record = warp.record;
  record.bulk_stores.wait(left_open);
  if (record.bulk_reader == 0) return;
  completion(warp, record.bulk_reader, record.bulk_stores.done);
  if (!only_reads) completion(warp, record.bulk_writer, record.bulk_stores.done);
}

inline void commit_products(Warp& warp) {
  warp.record.products.committed.push_back(warp.record.last_product);
}
inline void wait_for_products(Warp& warp, uint64_t left_open) {
  warp.record.products.wait(left_open);
  learn_of_products(warp);
}

// ---- mbarriers

inline void visit(const Warp& warp, uint32_t lane, Block& neighbour) {
  note_visitor(neighbour, {mark(warp), thread_of(warp, lane), warp.pc});
}
// Before the arrivals of one instruction.
inline void step(const Warp& warp) { ++checkers_of(warp).now; }
inline void release(const Warp& warp, MBarrier& barrier) { publish(warp, barrier.arriving); }
inline void acquire(Warp& warp, const MBarrier& barrier) {
  warp.record.known.join(barrier.completed);
}

// Before the lanes of one instruction test their barriers, and for each that does so in vain.
inline void test_of_barriers(Warp& warp) { warp.record.failed_wait = {}; }
inline void failed_wait(Warp& warp, uint32_t lane, const MBarrier& barrier) {
  if (warp.record.failed_wait.barrier == nullptr)
    warp.record.failed_wait = {&barrier, warp.pc, lane};
}

// ---- Tensor memory

inline TensorAccesses& tensor_checker(const Warp& warp) { return checkers_of(warp).tensor_memory; }
// Gives the area's words, or what an experiment puts in their place until the next read.
inline const uint32_t* tensor_read(const TensorIssue& issue, Block& owner, TensorArea area) {
  return tensor_checker(issue.warp).read(issue, owner, area);
}
// Once it is done.
inline void tensor_write(const TensorIssue& issue, Block& owner, TensorArea area,
                         bool changed = true) {
  tensor_checker(issue.warp).write(issue, owner, area, changed);
}
// The first thread of the unit that does this work for the warp.
inline uint32_t unit(const Warp& warp, TensorWork work) {
  return tensor_checker(warp).unit(warp, work);
}
inline void completion(Warp& warp, TensorWork work) { tensor_checker(warp).wait(warp, work); }
// `load` tells a tcgen05.ld from the others.
inline void tensor_load(const Warp& warp, uint32_t load) {
  tensor_checker(warp).note_load(warp, load);
}
inline void use_of_load(Warp& warp, uint32_t load) { tensor_checker(warp).use_load(warp, load); }
inline void tensor_fence(Warp& warp) { tensor_checker(warp).fence(warp); }
inline void commit(const Warp& warp, Block& owner, MBarrier& barrier) {
  tensor_checker(warp).commit(warp, owner, barrier);
}
inline void allocation(Block& owner, Columns columns) {
  owner.grid->sanitizer.tensor_memory.allocate(owner, columns);
}
inline void deallocation(const TensorIssue& issue, Columns columns) {
  tensor_checker(issue.warp).free(issue, columns);
}

// ---- Programmatic dependent launches

inline void wait_for_dependency(Warp& warp) {
  warp.record.known.raise(Actor::dependency_wait, mark(warp));
}
inline void start_of_dependents(const Warp& warp) {
  checkers_of(warp).launches.note_trigger(warp, mark(warp));
}

// What an experiment puts in place of an undefined byte.
inline uint8_t undefined_byte(const Warp& warp) { return checkers_of(warp).fill(); }

}  // namespace fusecheck::emulator::announce
