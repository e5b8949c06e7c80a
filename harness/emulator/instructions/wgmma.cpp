// wgmma. It is done when the last of its four warps has issued it, and a wait by any of them
// completes it and what the others did before: CUTLASS frees a stage as soon as one warp has
// waited.
#include "harness/emulator/block.h"
#include "harness/emulator/checkers/accumulators.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/fragments.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/instructions/shared_tiles.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

// The operands are slots up to kKeepsSum, and then immediates. The long operands are D's
// registers, and then A's if it has no descriptor.
enum WgmmaOperand : uint8_t {
  kLeft,
  kRight,
  kKeepsSum,
  kNegatesLeft,
  kNegatesRight,
  kTurnsLeft,
  kTurnsRight
};

void multiply_in_group(std::span<Warp> warps, const Instruction& instruction, Warpgroup& group) {
  const auto product = std::bit_cast<Product>(instruction.offset);
  const auto& operands = instruction.operands;
  const uint32_t size = bytes_of(product.a);
  const Slot* d = long_operands(warps[0], instruction);
  AsyncAccess access(warps[0], instruction, 0);
  access.issue.unit = group.unit;
  for (const Warp& warp : warps.subspan(1)) announce::issue(warp, access.issue);
  thread_local Factors a;
  thread_local Factors b;
  std::optional<uint64_t> right;
  for (Warp& warp : warps) {
    if (const uint64_t described = words<uint64_t>(warp, operands[kRight])[0]; right != described) {
      right = described;
      read_tile(access, Descriptor(described), {operands[kTurnsRight] != 0, size},
                {0, product.columns, false}, b.bits);
      b.decode(product.b, operands[kNegatesRight] != 0);
    }
    if (instruction.mode.variant == 1) {
      read_left(warp, d + sum_registers(product), product, a.bits);
    } else {
      read_tile(access, Descriptor(words<uint64_t>(warp, operands[kLeft])[0]),
                {operands[kTurnsLeft] != 0, size},
                {warp.index % kGroupWarps * kProductRows, kProductRows, true}, a.bits);
    }
    a.decode(product.a, operands[kNegatesLeft] != 0);
    alignas(kCacheLine) std::array<uint32_t, size_t{256} * kProductRows> sums;
    if ((warp.registers[operands[kKeepsSum]] & 1U) != 0) {
      read_sums(warp, d, product, sums.data());
    } else {
      std::fill_n(sums.begin(), product.columns * kProductRows, 0);
    }
    multiply_add(warp.block->grid->profile.gpu, product, a, b, sums.data());
    write_sums(warp, d, product, sums.data());
  }
  for (Warp& warp : warps) note_product(warp, {d, sum_registers(product)});
  group.known = std::move(access.issue.known);
}

void run_wgmma(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  Block& block = *warp.block;
  const size_t first = warp.index - warp.index % kGroupWarps;
  Warpgroup& group = block.warpgroups[warp.index / kGroupWarps];
  const auto self = static_cast<uint8_t>(1U << warp.index % kGroupWarps);
  if ((group.served & self) == 0) {
    if (first + kGroupWarps > block.warps.size())
      throw Fault(FaultKind::sync,
                  describe_thread(warp, 0) + " issues a wgmma with no whole warpgroup");
    if (group.arrived != 0 && group.pc != warp.pc) {
      Fault fault(FaultKind::sync, describe_thread(warp, 0) +
                                       " issues one wgmma, and others of its warpgroup another");
      fault.other_source = source_of(block.grid->program, group.pc);
      throw fault;
    }
    group.pc = warp.pc;
    group.arrived |= self;
    warp.blocked = group.arrived != (1U << kGroupWarps) - 1;
    if (warp.blocked) return;
    if (group.unit == 0) group.unit = announce::unit(block);
    multiply_in_group(std::span(block.warps).subspan(first, kGroupWarps), instruction, group);
    group.served = std::exchange(group.arrived, 0);
  }
  group.served &= ~self;
}

void wait_for_products(Warp& warp, const Instruction& instruction) {
  announce::wait_for_products(warp, instruction.offset);
}

void take_shape(Decoder& decoder, Product& product) {
  product.depth = static_cast<uint16_t>(kDepthBytes / bytes_of(product.a));
  for (product.columns = 8; product.columns <= 256; product.columns += 8) {
    if (decoder.take("m64n" + std::to_string(product.columns) + "k" +
                     std::to_string(product.depth)))
      return;
  }
  decoder.reject();
}

void decode_product(Decoder& decoder) {
  Product product = take_product_types(decoder);
  take_shape(decoder, product);
  const bool in_registers = decoder.items(1).size() == 4;
  if (decoder.items(0).size() != sum_registers(product)) decoder.reject();
  std::vector<Slot> slots;
  for (const ptx::Operand& item : decoder.items(0))
    slots.push_back(decoder.destination(item, Type::b32));
  std::ranges::copy(slots, std::back_inserter(decoder.linker().program().accumulators));
  for (size_t i = 0; in_registers && i < 4; ++i)
    slots.push_back(decoder.source(decoder.items(1)[i], Type::b32));
  decltype(Instruction::operands) operands{in_registers ? 0 : decoder.source(1, Type::u64),
                                           decoder.source(2, Type::u64),
                                           decoder.source(3, Type::pred)};
  size_t next = 4;
  if (product.sum != Sum::s32) {
    for (const auto negates : {kNegatesLeft, kNegatesRight})
      operands[negates] = decoder.operand(next++).bits != 1 ? 1 : 0;
  }
  if (bytes_of(product.a) == 2) {
    if (!in_registers) operands[kTurnsLeft] = decoder.operand(next++).bits != 0 ? 1 : 0;
    operands[kTurnsRight] = decoder.operand(next++).bits != 0 ? 1 : 0;
  }
  if (next != decoder.operand_count()) decoder.reject();
  decoder.mode.variant = in_registers ? 1 : 0;
  Instruction& instruction = decoder.emit(run_wgmma);
  instruction.flow = Flow::blocking;
  instruction.operands = operands;
  instruction.offset = std::bit_cast<uint64_t>(product);
  instruction.target = decoder.add_long_operands(slots);
}

void decode_wgmma(Decoder& decoder) {
  if (!decoder.take("sync") || !decoder.take("aligned")) decoder.reject();
  decoder.emit_flow(Flow::converge);
  if (decoder.take("mma_async")) {
    decode_product(decoder);
  } else if (decoder.take("commit_group")) {
    decoder.emit([](Warp& warp, const Instruction&) { announce::commit_products(warp); });
  } else if (decoder.take("wait_group")) {
    decoder.emit(wait_for_products).offset = decoder.operand(0).bits;
  } else if (!decoder.take("fence")) {
    decoder.reject();
  }
}

}  // namespace

Opcodes wgmma_opcodes() { return {{"wgmma", decode_wgmma}}; }

}  // namespace fusecheck::emulator
