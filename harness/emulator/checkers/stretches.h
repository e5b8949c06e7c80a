// Cuts a warp's access into stretches of consecutive lanes at consecutive addresses, which the
// checkers can take whole.
#pragma once

#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {

// It lies within one chunk of the shadow.
struct Stretch {
  uint64_t begin = 0;
  uint32_t bytes = 0;
  uint32_t first_lane = 0;
  Mask lanes = 0;

  // Of the widest cells that it covers whole.
  uint32_t shift() const { return std::countr_zero(begin | bytes); }
};

// The access must be of a power of two bytes, and aligned.
template <class F>
void for_each_stretch(const Access& access, F visit) {
  const Mask continues = access.follows & access.lanes & access.lanes << 1U;
  const int lane_shift = std::countr_zero(access.bytes);
  for (Mask rest = access.lanes; rest != 0;) {
    const auto lane = static_cast<uint32_t>(std::countr_zero(rest));
    const uint64_t begin = access.addresses[lane];
    const auto room = static_cast<uint32_t>(Shadow::kChunkBytes - begin % Shadow::kChunkBytes);
    const uint32_t count =
        std::min<uint32_t>(1 + std::countr_one(continues >> lane >> 1U), room >> lane_shift);
    const Mask lanes = kAllLanes >> (kWarpSize - count) << lane;
    visit(Stretch{begin, count << lane_shift, lane, lanes});
    rest &= ~lanes;
  }
}

}  // namespace fusecheck::emulator
