// The quick way through the checkers, for a stretch about which they have nothing to say.
#include "harness/emulator/checkers/stretches.h"

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

// Whether two visits of a cell give each of its bytes to the same thread.
bool share_lanes(const Visit& a, const Visit& b, uint32_t cell_shift) {
  return a.thread == b.thread && (a.lane_shift() == b.lane_shift() ||
                                  cell_shift <= std::min(a.lane_shift(), b.lane_shift()));
}

}  // namespace

bool Sanitizer::is_ordered(const Observer& observer, const Visit& visit, const Visit& earlier,
                           uint32_t cell_shift, bool wrote, bool reads) {
  return (earlier.thread != visit.thread || share_lanes(earlier, visit, cell_shift)) &&
         gap_before(observer, visit, earlier, wrote, reads) == Gap::none;
}

bool Sanitizer::read_stretch(const Observer& observer, const Stretch& stretch, Visit visit) {
  Shadow::Chunk* chunk = shadow_.chunk(stretch.begin, stretch.shift(), false);
  if (chunk == nullptr) return false;
  const uint32_t shift = chunk->shift;
  const std::span cells(chunk->at(stretch.begin), stretch.bytes >> shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    const Visit& write = cells[i].write;
    if (write.time > place_.settled
            ? !is_ordered(observer, visit.at(i << shift), write, shift, true, true)
            : place_.fresh && write.time <= place_.born)
      return false;
  }
  for (size_t i = 0; i < cells.size(); ++i)
    keep_reader(cells[i], visit.at(i << shift), place_.settled);
  return true;
}

bool Sanitizer::write_stretch(const Observer& observer, const Stretch& stretch, Visit visit) {
  Shadow::Chunk* chunk = shadow_.chunk(stretch.begin, stretch.shift(), true);
  if (chunk == nullptr) return false;
  const uint32_t shift = chunk->shift;
  const std::span cells(chunk->at(stretch.begin), stretch.bytes >> shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto& [write, reads] = cells[i];
    if (std::max(write.time, reads[0].time) <= place_.settled) continue;
    const auto follows = [&](const Visit& earlier, bool wrote) {
      return earlier.time <= place_.settled ||
             is_ordered(observer, visit.at(i << shift), earlier, shift,
                        wrote || (earlier.code & Visit::kWrote) != 0, false);
    };
    if (!follows(write, true) || !follows(reads[0], false) || !follows(reads[1], false))
      return false;
  }
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = {visit.at(i << shift)};
  std::memcpy(chunk->overwritten(stretch.begin), std::bit_cast<const void*>(stretch.begin),
              stretch.bytes);
  return true;
}

Mask Sanitizer::visit_stretches(Warp& warp, const Access& access, uint32_t code) {
  if (access.lowest == 0 || access.atomic || access.bytes != access.alignment ||
      !std::has_single_bit(access.bytes))
    return access.lanes;
  const uint32_t first_thread = access.issue != nullptr ? access.issue->unit : thread_of(warp);
  code |= static_cast<uint32_t>(std::countr_zero(access.bytes)) << Visit::kLaneShiftAt;
  const auto first = static_cast<uint32_t>(std::countr_zero(access.lanes));
  if (access.lowest - place_.begin >= place_.end - place_.begin)
    locate_place(warp, access.lowest, {now, first_thread + first, code}, access.writes);
  if (!place_.tracked) return 0;
  // Lanes of one word each that all stand alone gain nothing here.
  if (access.bytes <= 4 && (access.follows & access.lanes) == 0) return access.lanes;
  const Observer observer{warp, access.issue};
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
