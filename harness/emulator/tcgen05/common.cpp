// Also the instructions that only order: commits, waits and fences.
#include "harness/emulator/tcgen05/common.h"

#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/mbarriers.h"

namespace fusecheck::emulator {
namespace {

// Operands: the mbarrier, and with variant 1 the blocks that have one there. Triton gives a shared
// address where a generic one is due, and only the low word of either counts.
void run_commit(Warp& warp, const Instruction& instruction) {
  for_each_lane(warp.active, [&](uint32_t lane) {
    const TensorOperation operation(warp, instruction, TensorWork::products, lane);
    const auto address = static_cast<uint32_t>(operation.long_word(instruction.operands[0]));
    const Mask ranks = instruction.mode.variant == 1
                           ? operation.word(instruction.operands[1]) & 0xffffU
                           : 1U << std::min(address >> kRankShift, 31U);
    std::vector<Block>& blocks = warp.block->cluster->blocks;
    for_each_lane(ranks, [&](uint32_t rank) {
      if (rank >= blocks.size())
        operation.fail(FaultKind::bounds,
                       "commits to rank " + std::to_string(rank) + ", which its cluster lacks");
      const std::byte* host =
          resolve_one(warp, lane, Space::cluster, address % kRankBytes + rank * kRankBytes, 8, 8);
      MBarrier& barrier = use_mbarrier(warp, lane, std::bit_cast<uint64_t>(host));
      announce::commit(warp, blocks[rank], barrier);
      arrive(barrier, warp, lane, 1);
    });
  });
}

void decode_commit(Decoder& decoder) {
  take_cta_group(decoder);
  decoder.take("shared::cluster");
  if (!decoder.take("mbarrier::arrive::one") || !decoder.take("b64")) decoder.reject();
  const bool multicasts = decoder.take("multicast::cluster");
  decoder.mode.variant = multicasts ? 1 : 0;
  decoder.emit(run_commit, {decoder.address(0), multicasts ? decoder.source(1, Type::u16) : 0});
}

void decode_tcgen05(Decoder& decoder) {
  if (decode_tensor_allocation(decoder)) return;
  if (const int stores = decoder.take_one_of({"ld", "st"}); stores >= 0)
    return decode_tensor_transfer(decoder, stores == 1);
  if (decoder.take("mma")) return decode_tensor_product(decoder);
  if (decoder.take("cp")) return decode_tensor_copy(decoder);
  if (decoder.take("shift")) return decode_tensor_shift(decoder);
  if (decoder.take("commit")) return decode_commit(decoder);
  if (const int work = decoder.take_one_of({"wait::ld", "wait::st"}); work >= 0) {
    if (!decoder.take("sync") || !decoder.take("aligned")) decoder.reject();
    decoder.mode.variant = static_cast<uint8_t>(work);
    decoder.emit([](Warp& warp, const Instruction& instruction) {
      announce::completion(warp, static_cast<TensorWork>(instruction.mode.variant));
    });
  } else if (decoder.take("fence::before_thread_sync")) {
    decoder.emit([](Warp& warp, const Instruction&) { announce::tensor_fence(warp); });
  } else if (!decoder.take("fence::after_thread_sync")) {  // Triton and CUTLASS do without it
    decoder.reject();
  }
}

}  // namespace

TensorOperation::TensorOperation(Warp& issuer, const Instruction& issued, TensorWork work,
                                 uint32_t lane)
    : issue{issuer, work, lane}, instruction(issued) {
  if (issued.mode.pair && issuer.block->cluster->blocks.size() % 2 != 0)
    fail(FaultKind::trap, "uses cta_group::2, but its cluster does not consist of pairs of blocks");
}

void TensorOperation::fail(FaultKind kind, const std::string& what,
                           std::optional<uint32_t> other_pc) const {
  Fault fault(kind, describe_thread(issue.warp, issue.lane) + " " + what);
  if (other_pc) fault.other_source = source_of(issue.warp.block->grid->program, *other_pc);
  throw fault;
}

std::span<Block> TensorOperation::blocks() const {
  Block& own = *issue.warp.block;
  if (!instruction.mode.pair) return {&own, 1};
  return std::span(own.cluster->blocks).subspan(own.rank & ~1U, 2);
}

Descriptor TensorOperation::descriptor(Slot slot, const Block& owner) const {
  const uint64_t bits = long_word(slot);
  Descriptor described(bits);
  if ((bits >> 61U & 1U) != 0) {
    if (bits >> 61U != 1) fail(FaultKind::trap, "gives a matrix descriptor an unknown swizzle");
    described.span = 128;
    described.atom = 2 * uint64_t{kPieceBytes};
  }
  described.start += owner.rank * kRankBytes;
  described.space = Space::cluster;
  return described;
}

TensorMemory& TensorOperation::memory_for(Block& owner, TensorArea area) const {
  TensorMemory& memory = tensor_memory_of(owner);
  if (area.strip < kStrips && area.columns.end() <= kTensorColumns) return memory;
  const std::vector<TensorAllocation>& held = memory.state.allocations;
  fail(FaultKind::bounds,
       area.strip >= kStrips ? "uses a lane beyond the 128 of tensor memory"
                             : "uses column " + std::to_string(area.columns.end() - 1) +
                                   " of tensor memory, which has 512",
       held.empty() ? std::nullopt : std::optional(held.back().pc));
}

const uint32_t* TensorOperation::read(Block& owner, TensorArea area) const {
  memory_for(owner, area);
  return announce::tensor_read(issue, owner, area);
}

TensorMemory& tensor_memory_of(Block& block) {
  if (!block.tensor_memory) block.tensor_memory = std::make_unique<TensorMemory>();
  return *block.tensor_memory;
}

void take_cta_group(Decoder& decoder) {
  const int group = decoder.take_one_of({"cta_group::1", "cta_group::2"}) + 1;
  uint8_t& used = decoder.linker().program().cta_group;
  if (group == 0) decoder.reject();
  if (used != 0 && used != group)
    unsupported("both cta_group::1 and cta_group::2 in one kernel, which ptxas refuses");
  used = static_cast<uint8_t>(group);
  decoder.mode.pair = group == 2;
}

void take_whole_warp(Decoder& decoder) {
  if (!decoder.take("sync") || !decoder.take("aligned")) decoder.reject();
  decoder.emit_flow(Flow::converge);
}

Opcodes tcgen05_opcodes() { return {{"tcgen05", decode_tcgen05}}; }

}  // namespace fusecheck::emulator
