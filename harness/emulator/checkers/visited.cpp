#include "harness/emulator/checkers/visited.h"

namespace fusecheck::emulator {
namespace {

enum class CellUse : uint8_t { none, read, written };

CellUse use_of(const Cell& cell) {
  if (cell.write.time != 0) return CellUse::written;
  return cell.reads[0].time != 0 ? CellUse::read : CellUse::none;
}

bool is_all_written(const Shadow::Chunk& chunk) {
  return std::ranges::all_of(std::span(chunk.cells, Shadow::kChunkBytes >> chunk.shift),
                             [](const Cell& cell) { return cell.write.time != 0; });
}

}  // namespace

// Shared memory is left out. It is in the same shadow, and the next block has the same addresses.
Visited::Chunk Visited::summary_of(const Shadow::Chunk& chunk, uint64_t start,
                                   const AddressMap& global) {
  const size_t cells = Shadow::kChunkBytes >> chunk.shift;
  const bool is_inside = global.holds(start, start, Shadow::kChunkBytes);
  const auto use_at = [&](size_t cell) {
    return is_inside || global.find(start + (cell << chunk.shift)) != nullptr
               ? use_of(chunk.cells[cell])
               : CellUse::none;
  };
  Chunk summary;
  for (size_t first = 0, end = 0; first < cells; first = end) {
    const CellUse use = use_at(end++);
    while (end < cells && use_at(end) == use) ++end;
    if (use == CellUse::none) continue;
    Bytes run = ~Bytes();
    if (end - first < cells)
      run = run >> (Shadow::kChunkBytes - ((end - first) << chunk.shift)) << (first << chunk.shift);
    summary.seen |= run;
    if (use == CellUse::written) summary.written |= run;
  }
  return summary;
}

bool Visited::add(Page& page, uint64_t start, Chunk more) {
  const uint32_t bit = 1U << (start % Shadow::kPageBytes / Shadow::kChunkBytes);
  if (((page.seen | page.partial) & bit) != 0) {
    Chunk known{~Bytes(), (page.written & bit) != 0 ? ~Bytes() : Bytes()};
    if ((page.partial & bit) != 0) known = partial_.extract(start).mapped();
    if (((known.written & more.seen) | (known.seen & more.written)).any()) return false;
    more = {known.seen | more.seen, known.written | more.written};
    page = {page.seen & ~bit, page.written & ~bit, page.partial & ~bit};
  }
  const bool is_written = more.written.all();
  if (is_written || (more.seen.all() && more.written.none())) {
    page.seen |= bit;
    page.written |= is_written ? bit : 0;
  } else {
    page.partial |= bit;
    partial_[start] = more;
  }
  return true;
}

bool Visited::add(const Shadow& shadow, const AddressMap& global) {
  for (const auto& [number, chunks] : shadow.pages()) {
    const uint64_t first = number * Shadow::kPageBytes;
    const bool is_inside = global.holds(first, first, Shadow::kPageBytes);
    Page& page = pages_[first];
    for (uint32_t i = 0; i < chunks->size(); ++i) {
      const Shadow::Chunk& chunk = (*chunks)[i];
      if (chunk.cells == nullptr) continue;
      const uint32_t bit = 1U << i;
      // By far the most common.
      if (is_inside && ((page.seen | page.partial) & bit) == 0 && is_all_written(chunk)) {
        page.seen |= bit;
        page.written |= bit;
        continue;
      }
      const uint64_t start = first + i * Shadow::kChunkBytes;
      const Chunk summary = summary_of(chunk, start, global);
      if (summary.seen.any() && !add(page, start, summary)) return false;
    }
  }
  return true;
}

}  // namespace fusecheck::emulator
