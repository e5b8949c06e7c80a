#include "harness/emulator/checkers/visited.h"

namespace fusecheck::emulator {

// Shared memory is left out. It is in the same shadow, and the next block has the same addresses.
Visited::Chunk Visited::summary_of(const Shadow::Chunk& chunk, uint64_t start,
                                   const AddressMap& global) {
  const auto use_of = [](const Cell& cell) {
    return cell.write.time != 0 ? 2 : static_cast<int>(cell.reads[0].time != 0);
  };
  const size_t cells = Shadow::kChunkBytes >> chunk.shift;
  const bool is_inside = global.holds(start, start, Shadow::kChunkBytes);
  const auto use_at = [&](size_t cell) {
    return is_inside || global.find(start + (cell << chunk.shift)) != nullptr
               ? use_of(chunk.cells[cell])
               : 0;
  };
  Chunk summary;
  for (size_t first = 0, end = 0; first < cells; first = end) {
    const int use = use_at(end++);
    while (end < cells && use_at(end) == use) ++end;
    if (use == 0) continue;
    Bytes run = ~Bytes();
    if (end - first < cells)
      run = run >> (Shadow::kChunkBytes - ((end - first) << chunk.shift)) << (first << chunk.shift);
    summary.seen |= run;
    if (use == 2) summary.written |= run;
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
    uint64_t start = number * Shadow::kPageBytes;
    Page& page = pages_[start];
    for (const Shadow::Chunk& chunk : *chunks) {
      if (chunk.cells != nullptr) {
        const Chunk summary = summary_of(chunk, start, global);
        if (summary.seen.any() && !add(page, start, summary)) return false;
      }
      start += Shadow::kChunkBytes;
    }
  }
  return true;
}

}  // namespace fusecheck::emulator
