#include "harness/emulator/instructions/async_access.h"

#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/access.h"

namespace fusecheck::emulator {
namespace {

// Has the checkers see the pieces as the lanes of a warp, and calls `use(piece, host address)`.
template <class F>
void for_each_piece(AsyncAccess& operation, Space space, bool writes, std::span<const Piece> pieces,
                    F use) {
  while (!pieces.empty()) {
    const uint32_t bytes = pieces[0].bytes;
    Access access;  // braces would clear its addresses, which takes as long as the rest
    access.space = space;
    access.bytes = access.alignment = bytes;
    access.writes = writes;
    access.atomic = writes && operation.instruction.mode.atomic;
    access.issue = &operation.issue;
    uint32_t count = std::min<size_t>(kWarpSize, pieces.size());
    for (uint32_t i = count; i-- > 0;) {
      access.addresses[i] = pieces[i].address;
      if (pieces[i].bytes != bytes) count = i;
    }
    access.lanes = kAllLanes >> (kWarpSize - count);
    translate(operation.warp, access);
    announce::access(operation.warp, operation.instruction, access);
    for (uint32_t i = 0; i < count; ++i) use(pieces[i], host_pointer<std::byte>(access, i));
    pieces = pieces.subspan(count);
  }
}

}  // namespace

Pieces contiguous_pieces(uint64_t address, uint32_t bytes) {
  Pieces pieces;
  for (uint32_t at = 0; at < bytes; at += kPieceBytes)
    pieces.push_back({address + at, at, std::min(kPieceBytes, bytes - at)});
  return pieces;
}

AsyncAccess::AsyncAccess(Warp& issuer, const Instruction& issued, uint32_t lane)
    : warp(issuer), instruction(issued), issue{.lane = lane} {
  announce::issue(warp, issue);
}

void AsyncAccess::read(Space space, std::span<const Piece> pieces, std::byte* buffer) {
  for_each_piece(*this, space, false, pieces, [&](const Piece& piece, const std::byte* memory) {
    // A constant size makes it one instruction.
    if (piece.bytes == kPieceBytes) {
      std::memcpy(buffer + piece.offset, memory, kPieceBytes);
    } else {
      std::memcpy(buffer + piece.offset, memory, piece.bytes);
    }
  });
}

void AsyncAccess::write(Space space, std::span<const Piece> pieces, const std::byte* buffer,
                        Type type) {
  if (!instruction.mode.atomic) {
    for_each_piece(*this, space, true, pieces, [&](const Piece& piece, std::byte* memory) {
      std::memcpy(memory, buffer + piece.offset, piece.bytes);
    });
    return;
  }
  Mode mode = instruction.mode;
  mode.space = space;
  const UpdateFunction update = update_function(type, mode);
  mode.flush = false;  // The manual says that float32 sums are flushed, and an H200's are not.
  if (update == nullptr) unsupported("this asynchronous reduction of such elements");
  for_each_piece(*this, space, true, pieces, [&](const Piece& piece, std::byte* memory) {
    for (uint32_t at = 0; at + size_of(type) <= piece.bytes; at += size_of(type)) {
      uint64_t value = 0;
      std::memcpy(&value, buffer + piece.offset + at, size_of(type));
      update(memory + at, value, 0, mode);
    }
  });
}

}  // namespace fusecheck::emulator
