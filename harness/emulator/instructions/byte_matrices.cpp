// ldmatrix and stmatrix on matrices of bytes, or of packed elements that get a byte each. A lane
// gives the address of one row of 16.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/instructions/shared_tiles.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

enum class ByteShape : uint8_t { m8n16, m16n16, m16n8 };

struct RowAndColumn {
  uint32_t row;
  uint32_t column;
};

// Where byte `i` of a lane's register number `held` is.
constexpr RowAndColumn place_of_byte(ByteShape shape, uint32_t held, uint32_t lane, uint32_t i) {
  if (shape == ByteShape::m8n16) return {8 * held + lane / 4, lane % 4 * 4 + i};
  if (shape == ByteShape::m16n16)
    return {held / 2 * 16 + lane % 4 * 4 + i, held % 2 * 8 + lane / 4};
  return {8 * held + lane % 4 * 2 + i % 2, i / 2 * 8 + lane / 4};
}

// The count is of registers, and the variant has the bits of a packed element.
template <ByteShape Shape>
void transfer_bytes(Warp& warp, const Instruction& instruction) {
  constexpr bool stores = Shape == ByteShape::m16n8;
  meet_as_whole_warp(warp);
  const uint32_t count = instruction.mode.count;
  warp.active = kAllLanes >> (kWarpSize - 8 * count);
  const Access access = locate(warp, instruction, kPieceBytes, stores);
  warp.active = kAllLanes;
  std::array<std::array<std::byte, kPieceBytes>, kWarpSize> rows{};
  for (uint32_t row = 0; !stores && row < 8 * count; ++row) {
    std::memcpy(rows[row].data(), host_pointer<std::byte>(access, row), kPieceBytes);
    if (instruction.mode.variant != 0) unpack_piece(rows[row].data(), instruction.mode.variant, 0);
  }
  for (uint32_t held = 0; held < count; ++held) {
    auto* bytes =
        reinterpret_cast<std::byte*>(words<uint32_t>(warp, instruction.operands[held + 1]));
    for (uint32_t i = 0; i < 4 * kWarpSize; ++i) {
      const auto [row, column] = place_of_byte(Shape, held, i / 4, i % 4);
      if constexpr (stores) {
        host_pointer<std::byte>(access, row)[column] = bytes[i];
      } else {
        bytes[i] = rows[row][column];
      }
    }
  }
  order_lanes(warp);
}

}  // namespace

void decode_byte_matrices(Decoder& decoder) {
  const bool stores = decoder.opcode() == "stmatrix";
  const int number = decoder.take_one_of({"x1", "x2", "x4"});
  const int taken = decoder.take_one_of({"m8n16", "m16n16", "m16n8"});
  const auto shape = static_cast<ByteShape>(taken);
  const int packing = stores ? -1 : decoder.take_one_of({"b4x16_p64", "b6x16_p32"});
  if (number < 0 || taken < 0 || !decoder.take("sync") || !decoder.take("aligned") ||
      !decoder.take(packing < 0 ? "b8" : "b8x16") || stores != (shape == ByteShape::m16n8) ||
      decoder.take("trans") == (shape == ByteShape::m8n16) ||
      (shape == ByteShape::m8n16 && packing < 0))
    decoder.reject();
  decoder.mode.space = decoder.take_space();
  decoder.mode.variant = static_cast<uint8_t>(packing < 0 ? 0 : 4 + 2 * packing);
  decoder.mode.count = static_cast<uint8_t>((shape == ByteShape::m16n16 ? 2 : 1) << number);
  const auto held = decoder.items(stores ? 1 : 0);
  if (held.size() != decoder.mode.count || held.size() > 4) decoder.reject();
  decoder.emit_flow(Flow::converge);
  const Decoder::Pointer pointer = decoder.pointer(stores ? 0 : 1);
  decltype(Instruction::operands) slots{pointer.base};
  for (size_t i = 0; i < held.size(); ++i)
    slots[i + 1] =
        stores ? decoder.source(held[i], Type::b32) : decoder.destination(held[i], Type::b32);
  const std::array<Handler, 3> handlers{transfer_bytes<ByteShape::m8n16>,
                                        transfer_bytes<ByteShape::m16n16>,
                                        transfer_bytes<ByteShape::m16n8>};
  Instruction& instruction = decoder.emit(handlers[taken]);
  instruction.operands = slots;
  instruction.offset = pointer.offset;
}

}  // namespace fusecheck::emulator
