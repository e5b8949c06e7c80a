// The quick way through the checkers, for a stretch about which they have nothing to say.
#include "harness/emulator/checkers/stretches.h"

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t kSwizzleShift = 4;  // a swizzle moves 16 bytes at a time

// Whether two visits of a cell give each of its bytes to the same thread.
bool share_lanes(const Visit& a, const Visit& b, uint32_t cell_shift) {
  return a.thread == b.thread && (a.lane_shift() == b.lane_shift() ||
                                  cell_shift <= std::min(a.lane_shift(), b.lane_shift()));
}

}  // namespace

bool Sanitizer::is_ordered(const Observer& observer, Visit visit, const Visit& earlier,
                           uint32_t cell_shift, bool wrote, bool reads) {
  if (needs_no_look(earlier)) return true;
  const bool is_own = earlier.thread == visit.thread;
  if (is_own && !share_lanes(earlier, visit, cell_shift)) return false;
  return (is_own && follows_itself_) ||
         gap_before(observer, visit, earlier, wrote, reads) == Gap::none;
}

bool Sanitizer::may_read(const Observer& observer, const Cell& cell, Visit visit, uint32_t shift) {
  if (cell.write.time > place_.settled)
    return is_ordered(observer, visit, cell.write, shift, true, true);
  return !place_.fresh || cell.write.time > place_.born;
}

bool Sanitizer::may_write(const Observer& observer, const Cell& cell, Visit visit, uint32_t shift) {
  if (std::max(cell.write.time, cell.reads[0].time) <= place_.settled) return true;
  const auto follows = [&](const Visit& earlier, bool wrote) {
    return is_ordered(observer, visit, earlier, shift, wrote || (earlier.code & Visit::kWrote) != 0,
                      false);
  };
  return follows(cell.write, true) && follows(cell.reads[0], false) &&
         follows(cell.reads[1], false);
}

bool Sanitizer::read_stretch(const Observer& observer, const Stretch& stretch, Visit visit) {
  Shadow::Chunk* chunk = shadow_.chunk(stretch.begin, stretch.shift());
  if (chunk == nullptr) return false;
  const uint32_t shift = chunk->shift;
  const std::span cells(chunk->at(stretch.begin), stretch.bytes >> shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!may_read(observer, cells[i], visit.at(i << shift), shift)) return false;
  }
  for (size_t i = 0; i < cells.size(); ++i)
    keep_reader(cells[i], visit.at(i << shift), place_.settled);
  return true;
}

bool Sanitizer::write_stretch(const Observer& observer, const Stretch& stretch, Visit visit) {
  Shadow::Chunk* chunk = shadow_.chunk(stretch.begin, stretch.shift());
  if (chunk == nullptr) return false;
  const uint32_t shift = chunk->shift;
  const std::span cells(chunk->at(stretch.begin), stretch.bytes >> shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!may_write(observer, cells[i], visit.at(i << shift), shift)) return false;
  }
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = {visit.at(i << shift)};
  shadow_.remember(*chunk, stretch.begin, stretch.bytes);
  return true;
}

// Swizzles scatter the lanes, so stretches would be short.
template <bool Writes>
Mask Sanitizer::visit_swizzled(const Observer& observer, const Access& access, Visit visit) {
  const uint32_t settled = place_.settled;
  auto chunk_of = shadow_.chunks(kSwizzleShift);
  Mask left = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t address = access.addresses[lane];
    Shadow::Chunk* chunk = chunk_of(address);
    const Visit own{visit.time, visit.thread + lane, visit.code};
    if (chunk == nullptr || chunk->shift != kSwizzleShift) [[unlikely]] {
      const Stretch alone{address, 1U << kSwizzleShift};
      if (!(Writes ? write_stretch(observer, alone, own) : read_stretch(observer, alone, own)))
        left |= kLaneBits[lane];
      return;
    }
    Cell& cell = chunk->cells[address % Shadow::kChunkBytes >> kSwizzleShift];
    if (!(Writes ? may_write(observer, cell, own, kSwizzleShift)
                 : may_read(observer, cell, own, kSwizzleShift))) [[unlikely]] {
      left |= kLaneBits[lane];
    } else if constexpr (Writes) {
      cell = {own};
      shadow_.remember(*chunk, address, 1U << kSwizzleShift);
    } else {
      keep_reader(cell, own, settled);
    }
  });
  return left;
}

Mask Sanitizer::visit_stretches(Warp& warp, Access& access, uint32_t code) {
  if (access.lowest == 0 || access.atomic || access.bytes != access.alignment ||
      !std::has_single_bit(access.bytes))
    return access.lanes;
  const uint32_t first_thread = first_thread_of(warp, access);
  code |= static_cast<uint32_t>(std::countr_zero(access.bytes)) << Visit::kLaneShiftAt;
  const auto first = static_cast<uint32_t>(std::countr_zero(access.lanes));
  if (access.lowest - place_.begin >= place_.end - place_.begin)
    locate_place(warp, access, access.lowest, {now, first_thread + first, code});
  if (!place_.tracked) return 0;
  // After a reduction all lanes often store its result. That is one write and no race, unless they
  // have read the place first, as each of them does for `++count`.
  if (access.uniform) {
    const Shadow::Chunk* chunk = shadow_.chunk(access.lowest, Shadow::kChunkShift);
    if (chunk != nullptr && chunk->at(access.lowest)->reads[0].time <= place_.settled)
      return access.lanes = std::bit_floor(access.lanes);
  }
  // Lanes of one word each that all stand alone gain nothing here.
  if (access.bytes <= 4 && (access.follows & access.lanes) == 0) return access.lanes;
  const Observer observer{warp, access.issue};
  if (place_.range == nullptr && access.bytes == 1U << kSwizzleShift &&
      !access.is_whole_and_contiguous()) {
    const Visit visit{now, first_thread, code};
    return access.writes ? visit_swizzled<true>(observer, access, visit)
                         : visit_swizzled<false>(observer, access, visit);
  }
  Mask left = 0;
  for_each_stretch(access, [&](const Stretch& stretch) {
    const Visit visit{now, first_thread + stretch.first_lane, code};
    if (!(access.writes ? write_stretch(observer, stretch, visit)
                        : read_stretch(observer, stretch, visit)))
      left |= stretch.lanes;
  });
  return left;
}

}  // namespace fusecheck::emulator
