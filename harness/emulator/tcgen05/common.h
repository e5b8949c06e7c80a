// What the tcgen05 instructions share.
#pragma once

#include "harness/emulator/block.h"
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/shared_tiles.h"

namespace fusecheck::emulator {

struct TensorAddress {
  // Its two highest bits pick a byte for CUTLASS, which leaves them in.
  explicit TensorAddress(uint64_t bits) : lane(bits >> 16U & 0x3fffU), column(bits & 0xffffU) {}

  uint32_t lane;
  uint32_t column;
};

// One thread's issue of an instruction, or a whole warp's.
class TensorOperation {
 public:
  TensorOperation(Warp& issuer, const Instruction& issued, TensorWork work, uint32_t lane = 0);

  [[noreturn]] void fail(FaultKind kind, const std::string& what,
                         std::optional<uint32_t> other_pc = {}) const;

  uint32_t word(Slot slot) const { return issue.warp.registers[slot + issue.lane]; }
  uint64_t long_word(Slot slot) const { return words<uint64_t>(issue.warp, slot)[issue.lane]; }
  // The issuing block, or its pair with the even block first.
  std::span<Block> blocks() const;
  // A matrix in the shared memory of one of those.
  Descriptor descriptor(Slot slot, const Block& owner) const;

  // Good until the next read.
  const uint32_t* read(Block& owner, TensorArea area) const;
  // `change(words)` writes them all, and returns whether that may have made a difference.
  template <class F>
  void write(Block& owner, TensorArea area, F change) const {
    announce::tensor_write(issue, owner, area, change(memory_for(owner, area).at(area)));
  }

  TensorIssue issue;
  const Instruction& instruction;

 private:
  TensorMemory& memory_for(Block& owner, TensorArea area) const;
};

TensorMemory& tensor_memory_of(Block& block);

// Takes .cta_group into the mode, whose `pair` it sets.
void take_cta_group(Decoder& decoder);
// Takes .sync.aligned, and has the warp's lanes meet.
void take_whole_warp(Decoder& decoder);

// alloc, dealloc and relinquish_alloc_permit, if the statement is one.
bool decode_tensor_allocation(Decoder& decoder);
void decode_tensor_transfer(Decoder& decoder, bool stores);
void decode_tensor_copy(Decoder& decoder);
void decode_tensor_shift(Decoder& decoder);
void decode_tensor_product(Decoder& decoder);

// In 32 bytes of one warp's lanes, each lane but the last gets what the next one held.
void shift_lanes(const TensorOperation& operation, Block& owner, uint32_t quarter, uint32_t column);

}  // namespace fusecheck::emulator
