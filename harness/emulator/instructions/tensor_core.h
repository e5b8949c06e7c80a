// Products as tensor cores sum them. Each term of a chunk, and the running sum, is cut to some bits
// below the largest exponent among them, and their total is rounded towards zero. The figures are
// those that MMA-Sim (Xie et al., 2025) measured.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/common/gpu.h"
#include "harness/emulator/aligned_vector.h"

namespace fusecheck::emulator {

class Decoder;

// Those of 6 bits are at the bottom of a byte, and e2m1 is in its middle.
enum class Factor : uint8_t { f16, bf16, tf32, e4m3, e5m2, e3m2, e2m3, e2m1, s8, u8 };
enum class Sum : uint8_t { f32, f16, s32 };

constexpr uint32_t bytes_of(Factor factor) {
  return factor == Factor::tf32 ? 4 : (factor <= Factor::bf16 ? 2 : 1);
}
constexpr bool is_fp8(Factor factor) { return factor == Factor::e4m3 || factor == Factor::e5m2; }

// A warp's share of every product has this many rows.
constexpr uint32_t kProductRows = 16;

// A matrix of factors. A is held a column after another, and B too.
struct Factors {
  // Reads `bits`, which has one element in each word. Higher bits do not matter.
  void decode(Factor format, bool negated = false);
  // Then multiplies each row of A, or each column of B, by an E8M0 in the lowest byte of a word.
  void scale(std::span<const uint32_t> scales, bool is_left);
  // Fills `significands` and `non_finite`, which most products do without.
  void take_apart();

  std::vector<uint32_t> bits;
  AlignedVector<int32_t> exponents;  // or an integer's value
  bool all_finite = true;
  // If all are finite and far from the ends of float32's range, their products are exact in it.
  bool moderate = false;
  AlignedVector<float> values;  // only then
  AlignedVector<int16_t> short_exponents;
  AlignedVector<float> significands;  // zero for what is not finite
  AlignedVector<float> non_finite;    // zero for what is finite
  // For `take_apart`.
  Factor decoded_as = Factor::f16;
  bool was_negated = false;
  bool is_apart = false;
};

// It fits an Instruction's offset.
struct Product {
  Factor a = Factor::f16;
  Factor b = Factor::f16;
  Sum sum = Sum::f32;
  bool saturates = false;
  uint16_t columns = 8;
  uint16_t depth = 16;
};

// The types of D, A and B, in this order. Notes in the program TF32, and fp8 that is summed
// coarsely.
Product take_product_types(Decoder& decoder);

// Rounds towards zero, to so many bits of fraction.
inline uint32_t truncate_to_float32(double value, uint32_t kept_bits) {
  const auto bits = std::bit_cast<uint64_t>(value);
  // A subnormal result has fewer bits.
  const int64_t lacking =
      std::max<int64_t>(1023 - 126 - static_cast<int64_t>(bits >> 52U & 0x7ffU), 0);
  const auto dropped = static_cast<uint64_t>(52 - kept_bits + lacking);
  const uint64_t kept = dropped > 52 ? 0 : bits >> (dropped & 63U) << (dropped & 63U);
  return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(kept)));
}

// `sums` has a word for each element, a column after another.
void multiply_add(Gpu gpu, const Product& product, Factors& a, Factors& b, uint32_t* sums);

}  // namespace fusecheck::emulator
