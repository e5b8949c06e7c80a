// PTX's special registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fusecheck::emulator {

struct Warp;

// A row of the table of special registers, and the axis of one that has three.
struct Special {
  uint8_t row = 0;
  uint8_t axis = 0;
  bool operator==(const Special&) const = default;
};

std::optional<Special> special_named(std::string_view name);
bool differs_by_block(Special special);
// Whether it tells a block where it is along this axis of the grid.
bool is_block_index(Special special, uint8_t axis);
uint32_t special_value(Special special, const Warp& warp, uint32_t lane);

}  // namespace fusecheck::emulator
