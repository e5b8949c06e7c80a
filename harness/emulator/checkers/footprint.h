// The memory that a launch, a copy or an operator touches, as a few numbers for each allocation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fusecheck::emulator {

// The first and the last byte of an extent are touched for certain.
struct Extent {
  uint64_t allocation = 0;  // its start
  bool writes = false;
  bool atomic = false;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t bytes = 0;  // touched, counting repeats

  bool is_dense() const { return bytes >= end - begin; }
};

using Footprint = std::vector<Extent>;

inline void add_extent(Footprint& footprint, const Extent& more) {
  for (Extent& known : footprint) {
    if (known.allocation != more.allocation || known.writes != more.writes ||
        known.atomic != more.atomic)
      continue;
    known.begin = std::min(known.begin, more.begin);
    known.end = std::max(known.end, more.end);
    known.bytes += more.bytes;
    return;
  }
  footprint.push_back(more);
}

}  // namespace fusecheck::emulator
