// tcgen05.cp, from shared to tensor memory, and tcgen05.shift.
#include "harness/emulator/tcgen05/common.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t kRowWords = kDepthBytes / 4;

struct CopyShape {
  uint32_t rows;
  uint32_t pieces;  // of each row
  // The first row that each warp's lanes get.
  std::array<uint32_t, 4> first_rows;
};

// By the mode's variant. The last gives each warp one lane.
constexpr std::array<CopyShape, 6> kCopyShapes{{{128, 2, {0, 32, 64, 96}},
                                                {128, 1, {0, 32, 64, 96}},
                                                {64, 1, {0, 32, 0, 32}},
                                                {64, 1, {0, 0, 32, 32}},
                                                {32, 1, {0, 0, 0, 0}},
                                                {4, 2, {0, 1, 2, 3}}}};

using CopiedRows = std::array<std::array<uint32_t, kRowWords>, 128>;

void read_rows(AsyncAccess& access, const Descriptor& descriptor, const CopyShape& shape,
               CopiedRows& rows) {
  Pieces pieces;
  for (uint32_t row = 0; row < shape.rows; ++row) {
    for (uint32_t piece = 0; piece < shape.pieces; ++piece)
      pieces.push_back(
          {descriptor.along_depth(row, piece), row * kDepthBytes + piece * kPieceBytes});
  }
  auto* buffer = reinterpret_cast<std::byte*>(rows.data());
  access.read(descriptor.space, pieces, buffer);
  const uint32_t packed_bits = access.instruction.mode.count;
  for (size_t i = 0; packed_bits != 0 && i < pieces.size(); ++i)
    unpack_piece(buffer + pieces[i].offset, packed_bits, shift_in_byte(packed_bits));
}

// Operands: the address, and the descriptor. The count has the bits of a packed element.
void copy_for_thread(const TensorOperation& operation) {
  const Instruction& instruction = operation.instruction;
  const CopyShape& shape = kCopyShapes[instruction.mode.variant];
  const TensorAddress to(operation.long_word(instruction.operands[0]));
  const uint32_t lanes = shape.rows < kWarpSize ? 1 : kWarpSize;
  if (to.lane + lanes > kWarpSize)
    operation.fail(FaultKind::bounds, "copies to tensor memory from lane " +
                                          std::to_string(to.lane) +
                                          " on, where the copy does not fit");
  AsyncAccess access(operation.issue.warp, instruction, operation.issue.lane);
  access.issue.unit = announce::unit(operation.issue.warp, TensorWork::products);
  const Columns columns{to.column, shape.pieces * kPieceBytes / 4};
  for (Block& block : operation.blocks()) {
    CopiedRows rows;
    read_rows(access, operation.descriptor(instruction.operands[1], block), shape, rows);
    for (uint32_t quarter = 0; quarter < 4; ++quarter) {
      for (uint32_t first = 0; first < lanes; first += kStripLanes) {
        const uint32_t lane = quarter * kWarpSize + to.lane + first;
        operation.write(block, {lane / kStripLanes, columns}, [&](uint32_t* words) {
          for (uint32_t i = 0; i < std::min(lanes, kStripLanes); ++i) {
            for (uint32_t column = 0; column < columns.count; ++column)
              words[column * kStripLanes + lane % kStripLanes + i] =
                  rows[shape.first_rows[quarter] + first + i][column];
          }
          return true;
        });
      }
    }
  }
}

void shift_for_thread(const TensorOperation& operation) {
  const TensorAddress at(operation.long_word(operation.instruction.operands[0]));
  if (at.lane % kWarpSize != 0)
    operation.fail(FaultKind::misaligned,
                   "shifts tensor memory from a lane that is no multiple of 32");
  for (Block& block : operation.blocks())
    shift_lanes(operation, block, at.lane / kWarpSize, at.column);
}

template <void (*Run)(const TensorOperation&)>
void run_for_threads(Warp& warp, const Instruction& instruction) {
  for_each_lane(warp.active,
                [&](uint32_t lane) { Run({warp, instruction, TensorWork::products, lane}); });
}

int take_copy_shape(Decoder& decoder) {
  const int shape = decoder.take_one_of({"128x256b", "128x128b", "64x128b", "32x128b", "4x256b"});
  if (shape == 2) {
    const int pairs = decoder.take_one_of({"warpx2::02_13", "warpx2::01_23"});
    return pairs < 0 ? -1 : shape + pairs;
  }
  if (shape == 3 && !decoder.take("warpx4")) return -1;
  return shape > 2 ? shape + 1 : shape;
}

}  // namespace

void shift_lanes(const TensorOperation& operation, Block& owner, uint32_t quarter,
                 uint32_t column) {
  std::array<std::array<uint32_t, kWarpSize + 1>, kRowWords> held{};
  const auto area = [&](uint32_t half) {
    return TensorArea{2 * quarter + half, {column, kRowWords}};
  };
  for (uint32_t half = 0; half < 2; ++half) {
    const uint32_t* words = operation.read(owner, area(half));
    for (size_t i = 0; i < kRowWords; ++i)
      std::copy_n(words + i * kStripLanes, kStripLanes, &held[i][size_t{half} * kStripLanes]);
  }
  for (auto& lanes : held) lanes[kWarpSize] = lanes[kWarpSize - 1];
  for (uint32_t half = 0; half < 2; ++half) {
    operation.write(owner, area(half), [&](uint32_t* words) {
      for (size_t i = 0; i < kRowWords; ++i)
        std::copy_n(&held[i][half * kStripLanes + 1], kStripLanes, words + i * kStripLanes);
      return true;
    });
  }
}

void decode_tensor_copy(Decoder& decoder) {
  take_cta_group(decoder);
  const int shape = take_copy_shape(decoder);
  const int packing = decoder.take_one_of({"b4x16_p64", "b6x16_p32"});
  if (shape < 0 || decoder.take("b8x16") != (packing >= 0)) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(shape);
  decoder.mode.count = static_cast<uint8_t>(packing < 0 ? 0 : 4 + 2 * packing);
  decoder.emit(run_for_threads<copy_for_thread>,
               {decoder.address(0), decoder.source(1, Type::b64)});
}

void decode_tensor_shift(Decoder& decoder) {
  take_cta_group(decoder);
  if (!decoder.take("down")) decoder.reject();
  decoder.emit(run_for_threads<shift_for_thread>, {decoder.address(0)});
}

}  // namespace fusecheck::emulator
