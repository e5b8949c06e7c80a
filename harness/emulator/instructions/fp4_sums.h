// Products of 4-bit floats with block scales, as Blackwell's tensor cores sum them. Each 16 terms
// are summed exactly and then scaled. Four such sums and the running one are cut to 35 bits below
// the largest exponent, and their total is rounded towards zero (MMA-Sim, Xie et al., 2025).
#pragma once

#include <span>

#include "harness/emulator/instructions/tensor_core.h"

namespace fusecheck::emulator {

struct Scaling {
  uint8_t count = 1;  // scales for each row of one instruction, in a word from its lowest byte on
  bool is_e4m3 = false;  // or else E8M0
};

// 64 factors for each row of A or each column of B, held as Factors holds them.
struct Fp4Factors {
  // `pairs` has two in the lowest byte of each word, and `scales` a word for each row or column.
  void decode(std::span<const uint32_t> pairs, std::span<const uint32_t> scales, Scaling scaling,
              bool is_left, bool negated = false);

  AlignedVector<float> values;
  // For each 16 of them: their scale, and a bit for each that is not zero.
  AlignedVector<float> significands;
  AlignedVector<int32_t> exponents;
  AlignedVector<uint32_t> present;
};

// `sums` has a float for each element, a column after another.
void multiply_add(const Fp4Factors& a, const Fp4Factors& b, uint32_t* sums);

}  // namespace fusecheck::emulator
