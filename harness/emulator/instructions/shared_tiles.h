// How the tensor cores find a matrix in shared memory from its descriptor.
#pragma once

#include "harness/emulator/instructions/async_access.h"

namespace fusecheck::emulator {

// One instruction takes this much of each row.
constexpr uint32_t kDepthBytes = 32;

struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start((bits & 0x3fffU) << 4U),
        leading((bits >> 16U & 0x3fffU) << 4U),
        stride((bits >> 32U & 0x3fffU) << 4U),
        first_row(bits >> 49U & 7U),
        span(std::array{16U, 128U, 64U, 32U}[bits >> 62U]) {}

  // The 16 bytes from `piece` on of row `row`, where depth is contiguous.
  uint64_t along_depth(uint64_t row, uint64_t piece) const {
    return placed(row % 8 * span + row / 8 * stride +
                  piece * (span == kPieceBytes ? leading : kPieceBytes));
  }

  // The rows in the 16 bytes from `piece` on at depth `k`, where rows are contiguous.
  uint64_t along_rows(uint64_t k, uint64_t piece) const {
    if (span == kPieceBytes) return placed(piece * stride + k % 8 * span + k / 8 * leading);
    const uint64_t byte = piece * kPieceBytes;
    const uint64_t down =
        atom == kPieceBytes ? k % 8 * span + k / 8 * stride : k % 4 * span + k / 4 * stride;
    return placed((byte & (span - 1)) + (byte >> std::countr_zero(span)) * leading + down);
  }

  uint64_t placed(uint64_t offset) const { return swizzled(start + offset, span, first_row, atom); }

  uint64_t start;
  uint64_t leading;
  uint64_t stride;
  uint64_t first_row;
  uint64_t span;
  uint64_t atom = kPieceBytes;  // what the swizzle keeps together
  Space space = Space::shared;
};

// How a matrix's elements are stored.
struct Storage {
  bool turned = false;  // its rows are contiguous, and not its depth
  uint32_t size = 1;
  uint32_t packed_bits = 0;  // 4 or 6, if each 16 bytes have 16 such elements and then a gap
};

// Some rows of an operand in shared memory.
struct Tile {
  uint32_t first;
  uint32_t rows;
  bool is_left;  // its factors are held a column after another, and the other's a row after another
};

// Gives each of 16 packed elements a byte, and shifts it up in there.
void unpack_piece(std::byte* piece, uint32_t packed_bits, uint32_t shift);
// Where the tensor cores want an element of so many bits in its byte.
constexpr uint32_t shift_in_byte(uint32_t packed_bits) { return packed_bits == 4 ? 2 : 0; }

// `bits` gets a word for each element.
void read_tile(AsyncAccess& access, const Descriptor& descriptor, Storage storage, const Tile& tile,
               std::vector<uint32_t>& bits);

}  // namespace fusecheck::emulator
