// The reads and writes of a bulk copy or a product. They are done when the operation is issued, and
// the checkers take them as unordered until it has been waited for.
#pragma once

#include <span>

#include "harness/emulator/instructions/updates.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

constexpr uint32_t kPieceBytes = 16;

// Aligned bytes of memory, and where they are in the operation's buffer.
struct Piece {
  uint64_t address = 0;
  uint32_t offset = 0;
  uint32_t bytes = kPieceBytes;
};
using Pieces = std::vector<Piece>;

Pieces contiguous_pieces(uint64_t address, uint32_t bytes);

// Permutes the pieces, of `atom` bytes, of rows that are `span` bytes long, by the bits from 7 on.
constexpr uint64_t swizzled(uint64_t address, uint64_t span, uint64_t first_row = 0,
                            uint64_t atom = kPieceBytes) {
  return address ^ (((address >> 7U) - first_row) * atom & (span - 1));
}

struct AsyncAccess {
  AsyncAccess(Warp& issuer, const Instruction& issued, uint32_t lane);

  void read(Space space, std::span<const Piece> pieces, std::byte* buffer);
  // An atomic instruction updates memory with elements of this type.
  void write(Space space, std::span<const Piece> pieces, const std::byte* buffer, Type type);

  Warp& warp;
  const Instruction& instruction;
  AsyncIssue issue;  // the caller sets its unit
};

}  // namespace fusecheck::emulator
