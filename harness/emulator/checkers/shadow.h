// For each cell of shared and global memory: who wrote it last, and who has read it since.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <unordered_map>
#include <utility>

#include "harness/emulator/checkers/arena.h"

namespace fusecheck::emulator {

// One access to a cell. Consecutive lanes may share a wide cell, each with 2^lane_shift bytes of
// it.
struct Visit {
  static constexpr uint32_t kStrong = 1U << 31U;  // atomic or volatile
  static constexpr uint32_t kWrote = 1U << 30U;   // a plain write, kept among the reads
  static constexpr uint32_t kLaneShiftAt = 27;

  uint32_t time = 0;    // zero for none
  uint32_t thread = 0;  // of the cell's first byte; counted over the grid, in whole warps
  uint32_t code = 0;    // the pc, the lane shift and the flags

  uint32_t pc() const { return code & ((1U << kLaneShiftAt) - 1); }
  uint32_t lane_shift() const { return code >> kLaneShiftAt & 7U; }
  Visit at(uint64_t offset) const {
    return {time, thread + static_cast<uint32_t>(offset >> lane_shift()), code};
  }
};

struct Cell {
  Visit write;
  std::array<Visit, 2> reads;  // the last, and an earlier one by another thread
};

class Shadow {
 public:
  static constexpr uint32_t kChunkShift = 9;
  static constexpr uint64_t kChunkBytes = uint64_t{1} << kChunkShift;

  // Its cells are 2^shift bytes wide, which is as wide as all its accesses allow. A warp's vector
  // access thus takes one cell.
  struct Chunk {
    uint32_t shift = kChunkShift + 1;  // until it has cells
    bool written = false;
    // What each byte held before its last write. While that is one value for all, as it is in a new
    // tensor, it takes no memory.
    std::byte all_earlier{};
    std::byte* earlier = nullptr;
    Cell* cells = nullptr;

    Cell* at(uint64_t address) const { return &cells[address % kChunkBytes >> shift]; }
    std::array<std::byte, 4> overwritten(uint64_t address, uint32_t bytes) const;
  };

  static constexpr uint64_t kPageBytes = 32 * kChunkBytes;
  using Page = std::array<Chunk, kPageBytes / kChunkBytes>;

  static constexpr uint64_t kUsualLimit = uint64_t{1} << 30U;

  // It then grows to at most so many bytes.
  void clear(uint64_t limit = kUsualLimit);

  // With cells of at most 2^shift bytes. Null once the shadow has reached its limit.
  Chunk* chunk(uint64_t address, uint32_t shift) {
    if (last_.number != address / kPageBytes)
      last_ = recent_[address / kPageBytes % recent_.size()];
    if (last_.number == address / kPageBytes) {
      Chunk& known = (*last_.page)[address % kPageBytes / kChunkBytes];
      if (known.shift <= shift) return &known;
    }
    return find(address, shift);
  }

  // The same for the lanes of one access, which mostly stay in a chunk or two.
  auto chunks(uint32_t shift) {
    return [this, shift, number = uint64_t{0},
            known = static_cast<Chunk*>(nullptr)](uint64_t address) mutable {
      if (std::exchange(number, address / kChunkBytes) != address / kChunkBytes)
        known = chunk(address, shift);
      return known;
    };
  }

  // Before these bytes of the chunk are written.
  void remember(Chunk& chunk, uint64_t address, uint32_t bytes) {
    const auto* memory = std::bit_cast<const std::byte*>(address);
    if (chunk.earlier != nullptr || needs_copy(chunk, {memory, bytes}))
      std::memcpy(chunk.earlier + address % kChunkBytes, memory, bytes);
  }

  // By their addresses over `kPageBytes`.
  const std::unordered_map<uint64_t, Page*>& pages() const { return pages_; }
  size_t bytes() const { return arena_.bytes(); }

 private:
  struct Recent {
    uint64_t number = 0;  // no memory is at the address 0
    Page* page = nullptr;
  };

  [[gnu::noinline]] Chunk* find(uint64_t address, uint32_t shift);
  [[gnu::noinline]] bool needs_copy(Chunk& chunk, std::span<const std::byte> memory);
  void split_cells(Chunk& chunk, uint32_t shift);

  uint64_t limit_ = kUsualLimit;
  Arena arena_;
  std::unordered_map<uint64_t, Page*> pages_;
  std::array<Recent, 1021> recent_{};  // a prime, since allocations are aligned alike
  Recent last_;
};

}  // namespace fusecheck::emulator
