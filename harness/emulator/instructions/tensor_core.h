// Products as tensor cores sum them. Each term of a chunk, and the running sum, is cut to some bits
// below the largest exponent among them, and their total is rounded towards zero. The figures are
// those that MMA-Sim (Xie et al., 2025) measured.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/common/gpu.h"
#include "harness/emulator/aligned_vector.h"

namespace fusecheck::emulator {

class Decoder;

enum class Factor : uint8_t { f16, bf16, tf32, e4m3, e5m2, s8, u8 };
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

// The types of D, A and B, in this order. Notes TF32 and fp8 in the program.
Product take_product_types(Decoder& decoder);

// `sums` has a word for each element, a column after another.
void multiply_add(Gpu gpu, const Product& product, Factors& a, Factors& b, uint32_t* sums);

}  // namespace fusecheck::emulator
