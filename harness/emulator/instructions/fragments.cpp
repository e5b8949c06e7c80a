#include "harness/emulator/instructions/fragments.h"

namespace fusecheck::emulator {
namespace {

// Where the i-th of a lane's sums is.
constexpr size_t sum_position(size_t lane, size_t i) {
  return (i / 4 * 8 + lane % 4 * 2 + i % 2) * kProductRows + lane / 4 + i / 2 % 2 * 8;
}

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
  const bool halves = product.sum == Sum::f16;
  for (size_t i = 0; i < product.columns / 2U; ++i) {
    const uint32_t* lanes = &warp.registers[slots[halves ? i / 2 : i]];
    const size_t shift = halves ? i % 2 * 16 : 0;
    uint32_t* first = sums + sum_position(0, i);
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      first[sum_position(lane, 0)] = lanes[lane] >> shift;
  }
}

void write_sums(Warp& warp, const Slot* slots, const Product& product, const uint32_t* sums) {
  const bool halves = product.sum == Sum::f16;
  for (size_t i = 0; i < sum_registers(product); ++i) {
    uint32_t* lanes = &warp.registers[slots[i]];
    const uint32_t* first = sums + sum_position(0, halves ? 2 * i : i);
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t low = first[sum_position(lane, 0)];
      lanes[lane] = halves ? (low & 0xffffU) | first[sum_position(lane, 1)] << 16U : low;
    }
  }
}

}  // namespace fusecheck::emulator
