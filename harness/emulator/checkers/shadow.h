// For each few bytes of shared and global memory: who wrote them last, and who has read them since.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace fusecheck::emulator {

struct Visit {
  static constexpr uint32_t kStrong = 1U << 31U;  // atomic or volatile

  static constexpr uint32_t kWrote = 1U << 30U;  // a plain write, kept among the reads

  uint32_t time = 0;    // zero for none
  uint32_t thread = 0;  // counted over the grid, in whole warps
  uint32_t code = 0;    // the pc, and the flags

  uint32_t pc() const { return code & ~(kStrong | kWrote); }
};

struct Cell {
  Visit write;
  std::array<std::byte, 4> overwritten{};
  std::array<Visit, 2> reads;  // the last, and an earlier one by another thread
};

class Shadow {
 public:
  static constexpr uint64_t kChunkBytes = 512;

  // Cells are as wide as the narrowest access that their chunk has seen, and at most 4 bytes.
  struct Chunk {
    uint32_t shift = 2;
    uint32_t run = 0;
    std::vector<Cell> cells;

    Cell* at(uint64_t address) { return &cells[address % kChunkBytes >> shift]; }
  };

  // Forgets all, and keeps some memory for the next run.
  void clear();

  // Null once the shadow has reached its limit.
  Chunk* chunk(uint64_t address, uint32_t shift) {
    Recent& recent = recent_[address / kChunkBytes % recent_.size()];
    if (recent.number != address / kChunkBytes || recent.chunk->shift > shift) {
      Chunk* found = find(address / kChunkBytes, shift);
      if (found == nullptr) return nullptr;
      recent = {address / kChunkBytes, found};
    }
    return recent.chunk;
  }

 private:
  struct Recent {
    uint64_t number = 0;
    Chunk* chunk = nullptr;
  };

  Chunk* find(uint64_t number, uint32_t shift);

  std::unordered_map<uint64_t, Chunk> chunks_;
  std::array<Recent, 1024> recent_{};
  uint64_t cells_ = 0;
  uint32_t run_ = 1;
};

}  // namespace fusecheck::emulator
