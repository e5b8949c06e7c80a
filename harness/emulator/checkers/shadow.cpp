#include "harness/emulator/checkers/shadow.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kMaxShadowBytes = uint64_t{1} << 30U;
constexpr uint64_t kKeptShadowBytes = uint64_t{16} << 20U;
constexpr uint32_t kKeptRuns = 256;

// In place, from the last cell to the first.
void split_cells(Shadow::Chunk& chunk, uint32_t shift) {
  chunk.cells.resize(Shadow::kChunkBytes >> shift);
  for (size_t i = chunk.cells.size(); i-- > 0;) {
    const Cell& wide = chunk.cells[i << shift >> chunk.shift];
    const uint64_t offset = (i << shift) % (uint64_t{1} << chunk.shift);
    chunk.cells[i] = {wide.write.at(offset), {wide.reads[0].at(offset), wide.reads[1].at(offset)}};
  }
  chunk.shift = shift;
}

}  // namespace

void Shadow::clear() {
  ++run_;
  if (bytes_ < kKeptShadowBytes && run_ % kKeptRuns != 0) return;
  recent_ = {};
  pages_.clear();
  bytes_ = 0;
}

Shadow::Chunk* Shadow::find(uint64_t address, uint32_t shift, bool writes) {
  const uint64_t number = address / kPageBytes;
  Recent& recent = recent_[number % recent_.size()];
  if (recent.number != number) {
    if (bytes_ > kMaxShadowBytes && !pages_.contains(number)) return nullptr;
    const auto [entry, added] = pages_.try_emplace(number);
    bytes_ += added ? sizeof(Page) : 0;
    recent = {number, &entry->second};
  }
  Chunk& chunk = (*recent.page)[address % kPageBytes / kChunkBytes];
  const size_t before = chunk.cells.capacity();
  if (bytes_ > kMaxShadowBytes && before < kChunkBytes >> shift) return nullptr;
  if (chunk.run != run_) {
    chunk.run = run_;
    chunk.shift = shift;
    chunk.cells.assign(kChunkBytes >> shift, Cell{});
  } else if (chunk.shift > shift) {
    split_cells(chunk, shift);
  }
  bytes_ += (chunk.cells.capacity() - before) * sizeof(Cell);
  if (writes && !chunk.earlier) {
    chunk.earlier = std::make_unique_for_overwrite<std::array<std::byte, kChunkBytes>>();
    bytes_ += kChunkBytes;
  }
  return &chunk;
}

}  // namespace fusecheck::emulator
