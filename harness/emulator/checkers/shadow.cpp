#include "harness/emulator/checkers/shadow.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "harness/common/bytes.h"

namespace fusecheck::emulator {

std::array<std::byte, 4> Shadow::Chunk::overwritten(uint64_t address, uint32_t bytes) const {
  std::array<std::byte, 4> value{};
  for (uint32_t i = 0; i < bytes; ++i)
    value[i] = earlier != nullptr ? earlier[address % kChunkBytes + i] : all_earlier;
  return value;
}

// If it does, it gets room for one.
bool Shadow::needs_copy(Chunk& chunk, std::span<const std::byte> memory) {
  if (!std::exchange(chunk.written, true)) chunk.all_earlier = memory[0];
  if (memory[0] == chunk.all_earlier && are_all_equal(memory)) return false;
  chunk.earlier = arena_.take<std::byte>(kChunkBytes);
  std::fill_n(chunk.earlier, kChunkBytes, chunk.all_earlier);
  return true;
}

void Shadow::clear(uint64_t limit) {
  limit_ = limit;
  for (const auto& [number, page] : pages_) recent_[number % recent_.size()] = {};
  last_ = {};
  pages_ = decltype(pages_)();
  arena_.clear();
}

void Shadow::split_cells(Chunk& chunk, uint32_t shift) {
  const size_t count = kChunkBytes >> shift;
  Cell* cells = arena_.take<Cell>(count);
  std::uninitialized_value_construct_n(cells, count);
  for (size_t i = 0; i < count && chunk.cells != nullptr; ++i) {
    const Cell& wide = *chunk.at(i << shift);
    const uint64_t offset = (i << shift) % (uint64_t{1} << chunk.shift);
    cells[i] = {wide.write.at(offset), {wide.reads[0].at(offset), wide.reads[1].at(offset)}};
  }
  chunk.cells = cells;
  chunk.shift = shift;
}

Shadow::Chunk* Shadow::find(uint64_t address, uint32_t shift) {
  const bool full = arena_.bytes() > limit_;
  const uint64_t number = address / kPageBytes;
  Recent& recent = recent_[number % recent_.size()];
  if (recent.number != number) {
    if (full && !pages_.contains(number)) return nullptr;
    Page*& page = pages_[number];
    if (page == nullptr) page = std::construct_at(arena_.take<Page>(1));
    recent = {number, page};
  }
  Chunk& chunk = (*recent.page)[address % kPageBytes / kChunkBytes];
  if (chunk.shift > shift) {
    if (full) return nullptr;
    split_cells(chunk, shift);
  }
  return &chunk;
}

}  // namespace fusecheck::emulator
