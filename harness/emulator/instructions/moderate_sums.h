// A chunk of a tensor core's float32 sums, for factors that are `moderate`. It gives the same bits
// as the general way in tensor_core.cpp, with a column in two vector registers. Each step is
// done for several columns before the next, so that the processor need not wait for any result.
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

constexpr size_t kModerateColumns = 8;

// A template argument would lose a vector's alignment, so the arrays here are C's.
// NOLINTBEGIN(modernize-avoid-c-arrays)
class ModerateSums {
 public:
  // `in_b` is where the first column's factors start, and `depth` is how far apart the columns'
  // are.
  ModerateSums(Summing how, const Factors& a, size_t in_a, const Factors& b, size_t in_b,
               size_t depth)
      : how_(how), a_(a), in_a_(in_a), b_(b), in_b_(in_b), depth_(depth) {}

  // Returns false, and changes nothing, if a sum is not moderate itself.
  bool add_to(uint32_t* sums) {
    auto* held = reinterpret_cast<Integers*>(sums);
    find_scales(held);
    add_products(0);
    add_products(kModerateColumns / 2);
    std::array<uint64_t, 4> any{};
    std::memcpy(any.data(), &unfit_, sizeof(unfit_));
    if ((any[0] | any[1] | any[2] | any[3]) != 0) return false;
    finish(held);
    return true;
  }

 private:
  using Shorts = int16_t __attribute__((vector_size(32), aligned(2)));
  using Integers = int32_t __attribute__((vector_size(32), aligned(4)));
  using Floats = float __attribute__((vector_size(32), aligned(4)));
  static constexpr int32_t kReach = 2 * kModerateExponent + 16;
  static constexpr size_t kHalves = 2 * kModerateColumns;

  // The power of two that makes the last bit which a sum keeps its units.
  void find_scales(const Integers* held) {
    const auto* exponents = reinterpret_cast<const Shorts*>(&a_.short_exponents[in_a_]);
    const int16_t* others = &b_.short_exponents[in_b_];
    Shorts highest[kModerateColumns];
    for (Shorts& one : highest) one = Shorts{} - int16_t{kReach};
    for (size_t k = 0; k < how_.chunk; ++k) {
      for (size_t column = 0; column < kModerateColumns; ++column) {
        const Shorts next = exponents[k] + others[column * depth_ + k];
        highest[column] = next > highest[column] ? next : highest[column];
      }
    }
    for (size_t column = 0; column < kModerateColumns; ++column) {
      const Shorts& both = highest[column];
      const Integers tops[2]{
          __builtin_convertvector(__builtin_shufflevector(both, both, 0, 1, 2, 3, 4, 5, 6, 7),
                                  Integers),
          __builtin_convertvector(__builtin_shufflevector(both, both, 8, 9, 10, 11, 12, 13, 14, 15),
                                  Integers)};
      for (size_t half = 0; half < 2; ++half) {
        const Integers magnitude = held[2 * column + half] & INT32_MAX;
        const Integers exponent = (magnitude >> 23) - 127;
        unfit_ |= (magnitude != 0) & ((exponent > kReach) | (exponent < -kReach));
        const Integers top = exponent > tops[half] ? exponent : tops[half];
        scales_[2 * column + half] = reinterpret_cast<Floats>((how_.bits + 127 - top) << 23);
      }
    }
  }

  // For half of the columns, whose totals fit the registers.
  void add_products(size_t first) {
    const auto* values = reinterpret_cast<const Floats*>(&a_.values[in_a_]);
    const float* factors = &b_.values[in_b_ + first * depth_];
    const Floats* scales = &scales_[2 * first];
    Integers totals[kHalves / 2]{};
    for (size_t k = 0; k < how_.chunk; ++k) {
      for (size_t i = 0; i < kHalves / 2; ++i) {
        totals[i] += __builtin_convertvector(
            values[2 * k + i % 2] * factors[i / 2 * depth_ + k] * scales[i], Integers);
      }
    }
    for (size_t i = 0; i < kHalves / 2; ++i) {
      unfit_ |= (totals[i] > 1 << 30) | (totals[i] < -(1 << 30));
      totals_[2 * first + i] = totals[i];
    }
  }

  void finish(Integers* held) const {
    const int32_t kept = -(1 << (23 - how_.kept_bits));
    for (size_t i = 0; i < kHalves; ++i) {
      const Integers total =
          totals_[i] +
          __builtin_convertvector(reinterpret_cast<Floats>(held[i]) * scales_[i], Integers);
      // Where the conversion has rounded away from zero, the float before it is right.
      const Floats nearest = __builtin_convertvector(total, Floats);
      const Integers back = __builtin_convertvector(nearest, Integers);
      const Integers rounded_up = (total < 0 ? -total : total) < (back < 0 ? -back : back);
      const Integers cut = (reinterpret_cast<Integers>(nearest) + rounded_up) & kept;
      const Integers inverse = (254 << 23) - reinterpret_cast<Integers>(scales_[i]);
      held[i] = reinterpret_cast<Integers>(reinterpret_cast<Floats>(cut) *
                                           reinterpret_cast<Floats>(inverse));
    }
  }

  Summing how_;
  const Factors& a_;
  size_t in_a_;
  const Factors& b_;
  size_t in_b_;
  size_t depth_;
  Integers unfit_{};
  Floats scales_[kHalves];
  Integers totals_[kHalves];
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace fusecheck::emulator
