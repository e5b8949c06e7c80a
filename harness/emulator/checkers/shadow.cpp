#include "harness/emulator/checkers/shadow.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kMaxCells = (uint64_t{512} << 20U) / sizeof(Cell);
constexpr uint64_t kKeptCells = (uint64_t{16} << 20U) / sizeof(Cell);
constexpr uint32_t kKeptRuns = 256;

}  // namespace

void Shadow::clear() {
  recent_ = {};
  ++run_;
  if (cells_ < kKeptCells && run_ % kKeptRuns != 0) return;
  chunks_ = {};
  cells_ = 0;
}

Shadow::Chunk* Shadow::find(uint64_t number, uint32_t shift) {
  if (cells_ > kMaxCells && !chunks_.contains(number)) return nullptr;
  Chunk& chunk = chunks_[number];
  cells_ -= chunk.cells.capacity();
  if (chunk.run != run_) {
    chunk.run = run_;
    chunk.shift = shift;
    chunk.cells.assign(kChunkBytes >> shift, Cell{});
  }
  for (; chunk.shift > shift; --chunk.shift) {
    const size_t half = size_t{1} << (chunk.shift - 1);
    std::vector<Cell> finer(2 * chunk.cells.size());
    for (size_t i = 0; i < finer.size(); ++i) {
      finer[i] = chunk.cells[i / 2];
      for (size_t byte = 0; byte < half; ++byte)
        finer[i].overwritten[byte] = chunk.cells[i / 2].overwritten[i % 2 * half + byte];
    }
    chunk.cells = std::move(finer);
  }
  cells_ += chunk.cells.capacity();
  return &chunk;
}

}  // namespace fusecheck::emulator
