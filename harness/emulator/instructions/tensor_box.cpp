#include "harness/emulator/instructions/tensor_box.h"

#include <cstring>

#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kMaxBoxBytes = uint64_t{256} * 1024;

bool is_inside(const TensorMap& map, size_t dimension, int64_t index) {
  return index >= 0 && index <= map.last_indices[dimension];
}

// A piece that the tensor's edge cuts is taken element by element.
void add_box_row(const TensorMap& map, uint64_t start, int64_t first, Box& box) {
  const uint32_t size = size_of(map.type());
  const uint32_t per_piece = kPieceBytes / size;
  for (uint32_t i = 0; i < map.box[0];) {
    const int64_t index = first + i;
    const bool whole = i % per_piece == 0 && index >= 0 && is_inside(map, 0, index + per_piece - 1);
    if (is_inside(map, 0, index))
      box.global.push_back(
          {start + index * size, box.bytes + i * size, whole ? kPieceBytes : size});
    i += whole ? per_piece : 1;
  }
}

}  // namespace

Box box_at(const TensorMap& map, std::span<const int32_t> coordinates) {
  const uint32_t row_bytes = map.box[0] * size_of(map.type());
  if (map.interleave != 0) unsupported("an interleaved tensor map");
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

Pieces in_shared(const TensorMap& map, Pieces pieces, uint64_t address) {
  for (Piece& piece : pieces) piece.address = swizzled(address + piece.offset, map.swizzle_bytes());
  return pieces;
}

void fill_box(const TensorMap& map, std::span<std::byte> buffer) {
  // These two bytes make a NaN in every floating type.
  for (size_t i = 0; i < buffer.size(); ++i)
    buffer[i] =
        map.fills_nan == 0 ? std::byte{0} : (i % 2 == 0 ? std::byte{0xf7} : std::byte{0x7f});
}

void round_box(const TensorMap& map, std::span<std::byte> buffer) {
  if (map.element < TensorElement::tf32) return;
  for (size_t at = 0; at < buffer.size(); at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &buffer[at], sizeof(bits));
    if ((bits & 0x7f800000U) != 0x7f800000)
      bits = (bits + 0xfff + (bits >> 13U & 1U)) & 0xffffe000U;
    std::memcpy(&buffer[at], &bits, sizeof(bits));
  }
}

}  // namespace fusecheck::emulator
