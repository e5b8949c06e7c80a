#include "harness/emulator/instructions/fragments.h"

#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

// Where the i-th of a lane's sums is.
constexpr size_t sum_position(size_t lane, size_t i) {
  return (i / 4 * 8 + lane % 4 * 2 + i % 2) * kProductRows + lane / 4 + i / 2 % 2 * 8;
}

// Sums of a word each. Every fourth lane of a register is one half of a column.
struct ReadWords {
  void operator()(const Warp& warp, const Slot* slots, size_t count, uint32_t* sums) const {
    for (size_t i = 0; i < count; ++i) {
      std::array<uint32_t, kWarpSize> lanes;
      std::copy_n(&warp.registers[slots[i]], kWarpSize, lanes.begin());
      uint32_t* first = sums + sum_position(0, i);
#pragma GCC unroll 1
      for (size_t row = 0; row < 8; ++row) {
        for (size_t pair = 0; pair < 4; ++pair)
          first[2 * pair * kProductRows + row] = lanes[4 * row + pair];
      }
    }
  }
};

struct WriteWords {
  void operator()(Warp& warp, const Slot* slots, size_t count, const uint32_t* sums) const {
    for (size_t i = 0; i < count; ++i) {
      std::array<uint32_t, kWarpSize> lanes;
      const uint32_t* first = sums + sum_position(0, i);
#pragma GCC unroll 1
      for (size_t row = 0; row < 8; ++row) {
        for (size_t pair = 0; pair < 4; ++pair)
          lanes[4 * row + pair] = first[2 * pair * kProductRows + row];
      }
      std::ranges::copy(lanes, &warp.registers[slots[i]]);
    }
  }
};

}  // namespace

// A lane's group of four picks its row of A and its column of B.
void read_left(const Warp& warp, const Slot* slots, const Product& product,
               std::vector<uint32_t>& bits) {
  const size_t size = bytes_of(product.a);
  bits.resize(size_t{product.depth} * kProductRows);
  for (size_t k = 0; k < product.depth; ++k) {
    const size_t word = k * size / 4;
    const size_t shift = k * size % 4 * 8;
    for (size_t half = 0; half < 2; ++half) {
      const uint32_t* lanes = &warp.registers[slots[word / 4 * 2 + half] + word % 4];
      for (size_t row = 0; row < 8; ++row)
        bits[k * kProductRows + half * 8 + row] = lanes[4 * row] >> shift;
    }
  }
}

void read_right(const Warp& warp, const Slot* slots, const Product& product,
                std::vector<uint32_t>& bits) {
  const size_t size = bytes_of(product.b);
  const size_t depth = product.depth;
  bits.resize(depth * 8);
  for (size_t k = 0; k < depth; ++k) {
    const size_t word = k * size / 4;
    const uint32_t* lanes = &warp.registers[slots[word / 4] + word % 4];
    for (size_t column = 0; column < 8; ++column)
      bits[column * depth + k] = lanes[4 * column] >> (k * size % 4 * 8);
  }
}

void read_sums(const Warp& warp, const Slot* slots, const Product& product, uint32_t* sums) {
  if (product.sum != Sum::f16) {
    static const auto best = vectorised<ReadWords, const Warp&, const Slot*, size_t, uint32_t*>();
    return best(warp, slots, sum_registers(product), sums);
  }
  for (size_t i = 0; i < product.columns / 2U; ++i) {
    const uint32_t* lanes = &warp.registers[slots[i / 2]];
    uint32_t* first = sums + sum_position(0, i);
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      first[sum_position(lane, 0)] = lanes[lane] >> (i % 2 * 16);
  }
}

void write_sums(Warp& warp, const Slot* slots, const Product& product, const uint32_t* sums) {
  if (product.sum != Sum::f16) {
    static const auto best = vectorised<WriteWords, Warp&, const Slot*, size_t, const uint32_t*>();
    return best(warp, slots, sum_registers(product), sums);
  }
  for (size_t i = 0; i < sum_registers(product); ++i) {
    uint32_t* lanes = &warp.registers[slots[i]];
    const uint32_t* first = sums + sum_position(0, 2 * i);
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      lanes[lane] = (first[sum_position(lane, 0)] & 0xffffU) | first[sum_position(lane, 1)] << 16U;
  }
}

}  // namespace fusecheck::emulator
