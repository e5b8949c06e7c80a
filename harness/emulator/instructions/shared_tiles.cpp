#include "harness/emulator/instructions/shared_tiles.h"

#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/tensor_core.h"

namespace fusecheck::emulator {
namespace {

template <class T>
struct Spread {
  static constexpr size_t kDepth = kDepthBytes / sizeof(T);

  void operator()(const std::byte* buffer, Tile tile, bool turned, uint32_t* bits) const {
    const auto* elements = reinterpret_cast<const T*>(buffer);
    if (turned == tile.is_left) {
      std::copy_n(elements, tile.rows * kDepth, bits);
    } else if (turned) {
      transpose(elements, kDepth, tile.rows, bits);
    } else {
      transpose(elements, kProductRows, kDepth, bits);
    }
  }

  static void transpose(const T* __restrict from, size_t rows, size_t columns,
                        uint32_t* __restrict to) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = 0; row < rows; ++row)
        to[column * rows + row] = from[row * columns + column];
    }
  }
};

template <class T>
constexpr auto kSpreadWith = vectorised<Spread<T>, const std::byte*, Tile, bool, uint32_t*>;

}  // namespace

void unpack_piece(std::byte* piece, uint32_t packed_bits, uint32_t shift) {
  std::array<uint64_t, 2> halves{};
  for (size_t half = 0; half < 2; ++half)
    std::memcpy(&halves[half], piece + half * packed_bits, sizeof(uint64_t));
  for (uint32_t i = 0; i < kPieceBytes; ++i) {
    piece[i] = static_cast<std::byte>(
        (halves[i / 8] >> (i % 8 * packed_bits) & ((1U << packed_bits) - 1)) << shift);
  }
}

void read_tile(AsyncAccess& access, const Descriptor& descriptor, Storage storage, const Tile& tile,
               std::vector<uint32_t>& bits) {
  const uint32_t size = storage.size;
  thread_local Pieces pieces;
  pieces.resize(tile.rows * kDepthBytes / kPieceBytes);
  Piece* next = pieces.data();
  const auto list = [&](uint32_t lines, uint32_t across, auto address_of) {
    for (uint32_t line = 0, offset = 0; line < lines; ++line) {
      for (uint32_t piece = 0; piece < across; ++piece, offset += kPieceBytes)
        *next++ = {address_of(line, piece), offset};
    }
  };
  if (storage.turned) {
    list(kDepthBytes / size, tile.rows * size / kPieceBytes,
         [descriptor, first = tile.first * size / kPieceBytes](uint32_t k, uint32_t piece) {
           return descriptor.along_rows(k, first + piece);
         });
  } else {
    list(tile.rows, kDepthBytes / kPieceBytes, [descriptor, tile](uint32_t row, uint32_t piece) {
      return descriptor.along_depth(tile.first + row, piece);
    });
  }
  alignas(kCacheLine) std::array<std::byte, size_t{256} * kDepthBytes> buffer;
  access.read(descriptor.space, pieces, buffer.data());
  for (size_t i = 0; storage.packed_bits != 0 && i < pieces.size(); ++i)
    unpack_piece(&buffer[i * kPieceBytes], storage.packed_bits, shift_in_byte(storage.packed_bits));
  bits.resize(tile.rows * kDepthBytes / size);
  static const std::array spread{kSpreadWith<uint8_t>(), kSpreadWith<uint16_t>(),
                                 kSpreadWith<uint32_t>()};
  spread[size / 2](buffer.data(), tile, storage.turned, bits.data());
}

}  // namespace fusecheck::emulator
