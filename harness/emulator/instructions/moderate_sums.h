// A chunk of a tensor core's float32 sums, for factors that are `moderate`. It gives the same bits
// as the general way in tensor_core.cpp, with a column in two vector registers.
#pragma once

#include <array>
#include <cstring>

#include "harness/emulator/instructions/tensor_core.h"

namespace fusecheck::emulator {

constexpr int32_t kModerateExponent = 32;

// How one GPU sums one kind of product.
struct Summing {
  uint32_t chunk;  // terms
  int32_t bits;
  int32_t lowest_exponent;
  uint32_t kept_bits;  // of a float32 result's fraction
};

// Returns false, and changes nothing, if a sum is not moderate itself.
inline bool add_moderate_chunk(Summing how, const Factors& a, size_t in_a, const Factors& b,
                               size_t in_b, uint32_t* sums) {
  using Shorts = int16_t __attribute__((vector_size(32), aligned(2)));
  using HalfOfShorts = int16_t __attribute__((vector_size(16), aligned(2)));
  using Integers = int32_t __attribute__((vector_size(32), aligned(4)));
  using Floats = float __attribute__((vector_size(32), aligned(4)));
  constexpr int32_t reach = 2 * kModerateExponent + 16;

  const auto* exponents = reinterpret_cast<const Shorts*>(&a.short_exponents[in_a]);
  const int16_t* other_exponents = &b.short_exponents[in_b];
  Shorts highest = Shorts{} - int16_t{reach};
  for (size_t k = 0; k < how.chunk; ++k) {
    const Shorts next = exponents[k] + other_exponents[k];
    highest = next > highest ? next : highest;
  }
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template would drop the alignment
  const HalfOfShorts halves[2]{
      __builtin_shufflevector(highest, highest, 0, 1, 2, 3, 4, 5, 6, 7),
      __builtin_shufflevector(highest, highest, 8, 9, 10, 11, 12, 13, 14, 15)};

  const auto* values = reinterpret_cast<const Floats*>(&a.values[in_a]);
  const float* factors = &b.values[in_b];
  auto* held = reinterpret_cast<Integers*>(sums);
  Integers unfit{};
  Integers results[2];  // NOLINT(modernize-avoid-c-arrays): a template would drop the alignment
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; ++half) {
    const Integers magnitude = held[half] & INT32_MAX;
    const Integers exponent = (magnitude >> 23) - 127;
    unfit |= (magnitude != 0) & ((exponent > reach) | (exponent < -reach));
    Integers top = __builtin_convertvector(halves[half], Integers);
    top = exponent > top ? exponent : top;
    const auto scale = reinterpret_cast<Floats>((how.bits + 127 - top) << 23);
    Integers total{};
    for (size_t k = 0; k < how.chunk; ++k)
      total += __builtin_convertvector(values[2 * k + half] * factors[k] * scale, Integers);
    unfit |= (total > 1 << 30) | (total < -(1 << 30));
    total = (total & ~unfit) + __builtin_convertvector(
                                   reinterpret_cast<Floats>(held[half] & ~unfit) * scale, Integers);
    // Where the conversion has rounded away from zero, the float before it is right.
    const Floats nearest = __builtin_convertvector(total, Floats);
    const Integers back = __builtin_convertvector(nearest, Integers);
    const Integers rounded_up = total < 0 ? back < total : back > total;
    const Integers cut =
        (reinterpret_cast<Integers>(nearest) + rounded_up) & -(1 << (23 - how.kept_bits));
    results[half] = reinterpret_cast<Integers>(
        reinterpret_cast<Floats>(cut) * reinterpret_cast<Floats>((top - how.bits + 127) << 23));
  }
  std::array<uint64_t, 4> any{};
  std::memcpy(any.data(), &unfit, sizeof(unfit));
  if ((any[0] | any[1] | any[2] | any[3]) != 0) return false;
  held[0] = results[0];
  held[1] = results[1];
  return true;
}

}  // namespace fusecheck::emulator
