// tcgen05.ld and tcgen05.st, which move a warp's lanes of tensor memory to and from its registers.
#include "harness/emulator/synchronization.h"
#include "harness/emulator/tcgen05/common.h"

namespace fusecheck::emulator {
namespace {

enum class TransferShape : uint8_t { s32x32, s16x32x2, s16x64, s16x128, s16x256 };

// The count is of registers, which the long operands are. The variant is the shape, and with
// `saturate` a register has the low halves of two columns.
enum TransferOperand : uint8_t { kTransferAddress, kSecondHalf, kLoadNumber };

struct LaneAndColumn {
  uint32_t lane;
  uint32_t column;
};

// Where a thread's register `i` is. In the first two shapes, each half of a warp has an area of its
// own.
constexpr LaneAndColumn place_of(TransferShape shape, uint32_t thread, uint32_t i) {
  switch (shape) {
    case TransferShape::s16x64: return {thread % 2 * 8 + thread / 4, 2 * i + thread / 2 % 2};
    case TransferShape::s16x128: return {i % 2 * 8 + thread / 4, i / 2 * 4 + thread % 4};
    case TransferShape::s16x256:
      return {i / 2 % 2 * 8 + thread / 4, i / 4 * 8 + thread % 4 * 2 + i % 2};
    default: return {thread % kStripLanes, i};
  }
}

// Some threads' part of a transfer.
struct TransferPart {
  TensorArea area;
  uint32_t first_thread;
  uint32_t threads;
};

// A GPU ignores the bits of an address that pick a warp's lanes, and DeepGEMM leaves them zero.
uint32_t first_strip(const TensorOperation& operation, uint32_t lane, uint32_t lanes) {
  const uint32_t own = operation.issue.warp.index % 4 * kWarpSize;
  const uint32_t within = lane < kWarpSize ? lane : lane - own;
  if (within % kStripLanes == 0 && within <= kWarpSize - lanes) return (own + within) / kStripLanes;
  const auto& held = tensor_memory_of(*operation.issue.warp.block).state.allocations;
  operation.fail(FaultKind::bounds,
                 "uses lanes " + std::to_string(lane) + " to " + std::to_string(lane + lanes - 1) +
                     " of tensor memory, but its warp has lanes " + std::to_string(own) + " to " +
                     std::to_string(own + kWarpSize - 1) + ", in two halves",
                 held.empty() ? std::nullopt : std::optional(held.back().pc));
}

template <class F>
void for_each_part(const TensorOperation& operation, F use) {
  const Instruction& instruction = operation.instruction;
  meet_as_whole_warp(operation.issue.warp);
  const uint64_t* addresses =
      words<uint64_t>(operation.issue.warp, instruction.operands[kTransferAddress]);
  if (std::count(addresses, addresses + kWarpSize, addresses[0]) != kWarpSize)
    operation.fail(FaultKind::sync,
                   "gives another address in tensor memory than others of its warp");
  const TensorAddress address(addresses[0]);
  const auto shape = static_cast<TransferShape>(instruction.mode.variant);
  const uint32_t strip =
      first_strip(operation, address.lane, shape == TransferShape::s32x32 ? 32 : 16);
  const uint32_t width = instruction.mode.count * (instruction.mode.saturate ? 2 : 1);
  if (shape > TransferShape::s16x32x2)
    return use(TransferPart{{strip, {address.column, 2 * width}}, 0, kWarpSize});
  use(TransferPart{{strip, {address.column, width}}, 0, kStripLanes});
  use(TransferPart{{strip + (shape == TransferShape::s32x32 ? 1 : 0),
                    {address.column + instruction.operands[kSecondHalf], width}},
                   kStripLanes,
                   kStripLanes});
}

// Calls `move(a thread's register, the index of its word)` for all of a part.
template <class F>
void for_each_word(const TensorOperation& operation, const TransferPart& part, F move) {
  Warp& warp = operation.issue.warp;
  const Mode& mode = operation.instruction.mode;
  const auto shape = static_cast<TransferShape>(mode.variant);
  const Slot* slots = long_operands(warp, operation.instruction);
  const uint32_t step = mode.saturate ? 2 * kStripLanes : kStripLanes;
  for (uint32_t i = 0; i < mode.count; ++i) {
    uint32_t* held = &warp.registers[slots[i] + part.first_thread];
    if (part.threads == kStripLanes) {  // by far the most common, and a plain copy
      for (uint32_t lane = 0; lane < kStripLanes; ++lane) move(held[lane], i * step + lane);
      continue;
    }
    for (uint32_t thread = 0; thread < kWarpSize; ++thread) {
      const auto [lane, column] = place_of(shape, thread, i);
      move(held[thread], column * step + lane);
    }
  }
}

template <bool Packs>
void run_tensor_load(Warp& warp, const Instruction& instruction) {
  const TensorOperation operation(warp, instruction, TensorWork::loads);
  for_each_part(operation, [&](const TransferPart& part) {
    const uint32_t* from = operation.read(*warp.block, part.area);
    for_each_word(operation, part, [from](uint32_t& held, size_t at) {
      held = Packs ? (from[at] & 0xffffU) | from[at + kStripLanes] << 16U : from[at];
    });
  });
  announce::tensor_load(warp, instruction.operands[kLoadNumber]);
}

template <bool Unpacks>
void run_tensor_store(Warp& warp, const Instruction& instruction) {
  const TensorOperation operation(warp, instruction, TensorWork::stores);
  for_each_part(operation, [&](const TransferPart& part) {
    operation.write(*warp.block, part.area, [&](uint32_t* to) {
      uint32_t changes = 0;
      const auto put = [&](size_t at, uint32_t value) {
        changes |= std::exchange(to[at], value) ^ value;
      };
      for_each_word(operation, part, [&](uint32_t held, size_t at) {
        put(at, Unpacks ? held & 0xffffU : held);
        if (Unpacks) put(at + kStripLanes, held >> 16U);
      });
      return changes != 0;
    });
  });
}

}  // namespace

void decode_tensor_transfer(Decoder& decoder, bool stores) {
  const int shape = decoder.take_one_of({"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"});
  const int number = decoder.take_one_of({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  const bool is_split = static_cast<TransferShape>(shape) == TransferShape::s16x32x2;
  const auto held = decoder.items(stores ? decoder.operand_count() - 1 : 0);
  if (shape < 0 || number < 0 || !decoder.take("b32") ||
      decoder.operand_count() != (is_split ? 3 : 2) ||
      held.size() != size_t{1} << (number + std::max(shape - 2, 0)) || held.size() > 128)
    decoder.reject();
  take_whole_warp(decoder);
  const bool packs = decoder.take(stores ? "unpack::16b" : "pack::16b");
  std::vector<Slot> slots;
  for (const ptx::Operand& item : held)
    slots.push_back(stores ? decoder.source(item, Type::b32)
                           : decoder.destination(item, Type::b32));
  const size_t position = stores ? 0 : 1;
  const Slot address = decoder.address(position);
  const auto second_half =
      static_cast<uint32_t>(is_split ? decoder.operand(position + 1).bits & 0xffffU : 0);
  decoder.mode.count = static_cast<uint8_t>(held.size());
  decoder.mode.variant = static_cast<uint8_t>(shape);
  decoder.mode.saturate = packs;
  const Handler run = stores ? (packs ? run_tensor_store<true> : run_tensor_store<false>)
                             : (packs ? run_tensor_load<true> : run_tensor_load<false>);
  const auto load =
      static_cast<uint32_t>(&decoder.statement() - decoder.frame().body.statements.data());
  decoder.emit(run, {address, second_half, load}).target = decoder.add_long_operands(slots);
}

}  // namespace fusecheck::emulator
