#include "harness/emulator/instructions/tensor_box.h"

#include <cstring>

#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kMaxBoxBytes = uint64_t{256} * 1024;

bool is_inside(const TensorMap& map, size_t dimension, int64_t index) {
  return index >= 0 && index <= map.last_indices[dimension];
}

// Each 16 elements go to the start of a piece. A row is wholly inside the tensor, or wholly
// outside.
void add_padded_row(const TensorMap& map, uint64_t start, int64_t first, Box& box) {
  if (!is_inside(map, 0, first)) return;
  const uint32_t packed = 2 * map.bits();
  const uint32_t step = packed == 8 ? 8 : 4;
  for (uint32_t piece = 0; piece < map.box[0] / kPieceBytes; ++piece) {
    for (uint32_t at = 0; at < packed; at += step) {
      box.global.push_back({start + (first / kPieceBytes + piece) * packed + at,
                            box.bytes + piece * kPieceBytes + at, step});
    }
  }
}

// A piece that the tensor's edge cuts is taken element by element, or byte by byte.
void add_box_row(const TensorMap& map, uint64_t start, int64_t first, Box& box) {
  if (map.is_padded()) return add_padded_row(map, start, first, box);
  const uint32_t size = size_of(map.type());
  const uint32_t per_piece = kPieceBytes / size;
  const uint32_t halving = map.element == TensorElement::b4 ? 1 : 0;
  const int64_t last = map.last_indices[0] >> halving;
  for (uint32_t i = 0; i < map.box[0] >> halving;) {
    const int64_t index = (first >> halving) + i;
    const bool whole = i % per_piece == 0 && index >= 0 && index + per_piece - 1 <= last;
    if (index >= 0 && index <= last)
      box.global.push_back(
          {start + index * size, box.bytes + i * size, whole ? kPieceBytes : size});
    i += whole ? per_piece : 1;
  }
}

}  // namespace

Box box_at(const TensorMap& map, std::span<const int32_t> coordinates) {
  const uint32_t row_bytes = map.row_bytes();
  if (map.interleave != 0) unsupported("an interleaved tensor map");
  if (map.atomicity == 2) unsupported("a tensor map whose swizzle flips halves of 8 bytes");
  if (map.swizzle != 0 && row_bytes != map.swizzle_bytes())
    unsupported("a tensor map whose rows are shorter than its swizzle");
  const auto taken = [&](size_t i) { return (map.box[i] + map.steps[i] - 1) / map.steps[i]; };
  uint64_t rows = 1;
  for (size_t i = 1; i < coordinates.size(); ++i) rows *= taken(i);
  if (rows * row_bytes > kMaxBoxBytes)
    throw Fault(FaultKind::bounds, "a tensor map's box is larger than shared memory");
  Box box;
  for (uint64_t row = 0; row < rows; ++row, box.bytes += row_bytes) {
    uint64_t start = map.address;
    bool inside = true;
    uint64_t rest = row;
    for (size_t i = 1; i < coordinates.size(); rest /= taken(i++)) {
      const int64_t index = coordinates[i] + static_cast<int64_t>(rest % taken(i) * map.steps[i]);
      inside = inside && is_inside(map, i, index);
      start += index * map.strides[i - 1];
    }
    if (inside) add_box_row(map, start, coordinates[0], box);
  }
  return box;
}

Box rows_at(const TensorMap& map, std::span<const int32_t> coordinates) {
  Box all;
  for (const int32_t row : coordinates.subspan(1)) {
    const Box one = box_at(map, std::array{coordinates[0], row});
    for (const Piece& piece : one.global)
      all.global.push_back({piece.address, all.bytes + piece.offset, piece.bytes});
    all.bytes += one.bytes;
  }
  return all;
}

Pieces in_shared(const TensorMap& map, Pieces pieces, uint64_t address) {
  const uint32_t atom = map.atom_bytes();
  for (Piece& piece : pieces)
    piece.address = swizzled(address + piece.offset, map.swizzle_bytes(), 0, atom);
  return pieces;
}

void fill_box(const TensorMap& map, std::span<std::byte> buffer) {
  // These two bytes make a NaN in every floating type.
  for (size_t i = 0; i < buffer.size(); ++i)
    buffer[i] =
        map.fills_nan == 0 ? std::byte{0} : (i % 2 == 0 ? std::byte{0xf7} : std::byte{0x7f});
}

void round_box(const TensorMap& map, std::span<std::byte> buffer) {
  if (map.element != TensorElement::tf32 && map.element != TensorElement::tf32_ftz) return;
  for (size_t at = 0; at < buffer.size(); at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &buffer[at], sizeof(bits));
    if ((bits & 0x7f800000U) != 0x7f800000)
      bits = (bits + 0xfff + (bits >> 13U & 1U)) & 0xffffe000U;
    std::memcpy(&buffer[at], &bits, sizeof(bits));
  }
}

void pack_box(std::span<std::byte> buffer) {
  for (size_t first = 0; first < buffer.size(); first += kPieceBytes) {
    for (size_t four = 0; four < kPieceBytes / 4; ++four) {
      uint32_t packed = 0;
      for (size_t i = 0; i < 4; ++i)
        packed |= (std::to_integer<uint32_t>(buffer[first + 4 * four + i]) & 0x3fU) << (6 * i);
      std::memcpy(&buffer[first + 3 * four], &packed, 3);
    }
  }
}

}  // namespace fusecheck::emulator
