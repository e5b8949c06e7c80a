// A block's tensor memory: 128 lanes of 512 words, which it allocates by columns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/emulator/aligned_vector.h"

namespace fusecheck::emulator {

constexpr uint32_t kTensorColumns = 512;
// Every access takes lanes in sixteens, so a strip of so many is kept together, a column after
// another. A warp reaches two strips.
constexpr uint32_t kStripLanes = 16;
constexpr uint32_t kStrips = 8;

struct Columns {
  uint32_t first = 0;
  uint32_t count = 0;

  uint32_t end() const { return first + count; }
  bool holds(uint32_t column) const { return column - first < count; }
  bool operator==(const Columns&) const = default;
};

struct TensorArea {
  uint32_t strip = 0;
  Columns columns;
};

struct TensorAllocation {
  Columns columns;
  uint32_t pc = 0;
};

// An allocation or a deallocation that waits for room, or for the other block of its pair.
struct TensorRequest {
  bool frees = false;
  Columns columns;
  uint32_t warp = 0;
  uint32_t pc = 0;
  bool is_served = false;
};

struct TensorMemory {
  uint32_t* at(TensorArea area) {
    return &words[(size_t{area.strip} * kTensorColumns + area.columns.first) * kStripLanes];
  }

  const TensorAllocation* allocation_of(uint32_t column) const {
    const auto found = std::ranges::find_if(
        state.allocations, [&](const TensorAllocation& one) { return one.columns.holds(column); });
    return found == state.allocations.end() ? nullptr : &*found;
  }

  // What a starting block has none of.
  struct State {
    std::vector<TensorAllocation> allocations;
    std::optional<TensorRequest> request;
    std::optional<uint32_t> relinquished;  // at this pc
  };

  AlignedVector<uint32_t> words =
      AlignedVector<uint32_t>(size_t{kStrips} * kTensorColumns * kStripLanes);
  State state;
};

}  // namespace fusecheck::emulator
