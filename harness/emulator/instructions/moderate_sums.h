// A chunk of a tensor core's float32 sums, for factors that are `moderate`. It gives the same bits
// as the general way in tensor_core.cpp, with a column in one or two vector registers. Each step is
// done for several columns before the next, so that the processor need not wait for any result.
#pragma once

#include <array>
#include <cstring>

#include "harness/emulator/instructions/tensor_core.h"

namespace fusecheck::emulator {

constexpr int32_t kModerateExponent = 32;

// How one GPU sums one kind of product.
struct Summing {
  uint32_t chunk;  // terms, an even number
  int32_t bits;
  int32_t lowest_exponent;
  uint32_t kept_bits;  // of a float32 result's fraction
};

constexpr size_t kModerateColumns = 8;
constexpr size_t kTermsThatFit = 16;  // in a sum of 32 bits; a chunk has at most twice as many

struct Register256 {
  using Shorts = int16_t __attribute__((vector_size(32), aligned(4)));
  using Integers = int32_t __attribute__((vector_size(32), aligned(4)));
  using Words = uint32_t __attribute__((vector_size(32), aligned(4)));
  using Floats = float __attribute__((vector_size(32), aligned(4)));
};

struct Register512 {
  using Shorts = int16_t __attribute__((vector_size(64), aligned(4)));
  using Integers = int32_t __attribute__((vector_size(64), aligned(4)));
  using Words = uint32_t __attribute__((vector_size(64), aligned(4)));
  using Floats = float __attribute__((vector_size(64), aligned(4)));
};

// A template argument would lose a vector's alignment, so the arrays here are C's.
// NOLINTBEGIN(modernize-avoid-c-arrays)
template <class Register>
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
    for (size_t part = 0; part < kParts; ++part) {
      find_scales(part, held);
      add_products(part);
    }
    std::array<uint64_t, kRows / 2> words{};
    std::memcpy(words.data(), &unfit_, sizeof(unfit_));
    uint64_t any = 0;
    for (const uint64_t word : words) any |= word;
    if (any == 0) finish(held);
    return any == 0;
  }

 private:
  using Shorts = typename Register::Shorts;
  using Integers = typename Register::Integers;
  using Words = typename Register::Words;
  using Floats = typename Register::Floats;
  static constexpr size_t kRows = sizeof(Floats) / sizeof(float);
  static constexpr int32_t kReach = 2 * kModerateExponent + 16;
  static constexpr size_t kParts = kProductRows / kRows;  // of a column
  static constexpr size_t kVectors = kParts * kModerateColumns;

  // The power of two that makes the last bit which a sum keeps its units. Each word holds the
  // exponents of two terms.
  void find_scales(size_t part, const Integers* held) {
    const auto* exponents = reinterpret_cast<const Integers*>(&a_.exponents[in_a_]) + part;
    const int16_t* others = &b_.short_exponents[in_b_];
    Shorts highest[kModerateColumns];
    for (Shorts& one : highest) one = Shorts{} - int16_t{kReach};
    for (size_t k = 0; k < how_.chunk; k += 2) {
      const Integers pairs = (exponents[k * kParts] & 0xffff) | exponents[(k + 1) * kParts] << 16;
      for (size_t column = 0; column < kModerateColumns; ++column) {
        int32_t pair = 0;
        std::memcpy(&pair, &others[column * depth_ + k], sizeof(pair));
        const Shorts next =
            reinterpret_cast<Shorts>(pairs) + reinterpret_cast<Shorts>(Integers{} + pair);
        highest[column] = next > highest[column] ? next : highest[column];
      }
    }
    for (size_t column = 0; column < kModerateColumns; ++column) {
      const Integers even = reinterpret_cast<Integers>(highest[column]) << 16 >> 16;
      const Integers odd = reinterpret_cast<Integers>(highest[column]) >> 16;
      const Integers of_terms = even > odd ? even : odd;
      const Integers magnitude = held[column * kParts + part] & INT32_MAX;
      const Integers exponent = (magnitude >> 23) - 127;
      // Each difference is negative where a limit is passed.
      unfit_ |= (-magnitude & ((kReach - exponent) | (exponent + kReach))) >> 31;
      const Integers top = exponent > of_terms ? exponent : of_terms;
      scales_[column * kParts + part] = reinterpret_cast<Floats>((how_.bits + 127 - top) << 23);
    }
  }

  void add_products(size_t part) {
    const auto* values = reinterpret_cast<const Floats*>(&a_.values[in_a_]) + part;
    const float* factors = &b_.values[in_b_];
    Integers totals[kModerateColumns]{};
    for (size_t k = 0; k < how_.chunk;) {
      for (const size_t end = std::min<size_t>(k + kTermsThatFit, how_.chunk); k < end; ++k) {
        for (size_t column = 0; column < kModerateColumns; ++column) {
          // More terms than fit may wrap round, which the test below sees.
          totals[column] =
              reinterpret_cast<Integers>(reinterpret_cast<Words>(totals[column]) +
                                         reinterpret_cast<Words>(__builtin_convertvector(
                                             values[k * kParts] * factors[column * depth_ + k] *
                                                 scales_[column * kParts + part],
                                             Integers)));
        }
      }
      // What is added next could then overflow.
      for (const Integers& total : totals) unfit_ |= (total ^ total >> 31) >> 30;
    }
    for (size_t column = 0; column < kModerateColumns; ++column)
      totals_[column * kParts + part] = totals[column];
  }

  void finish(Integers* held) const {
    const int32_t kept = -(1 << (23 - how_.kept_bits));
    for (size_t i = 0; i < kVectors; ++i) {
      const Integers total =
          totals_[i] +
          __builtin_convertvector(reinterpret_cast<Floats>(held[i]) * scales_[i], Integers);
      // Where the conversion has rounded away from zero, the float before it is right.
      const Floats nearest = __builtin_convertvector(total, Floats);
      const Integers back = __builtin_convertvector(nearest, Integers);
      const Integers rounded_up = ((total < 0 ? -total : total) - (back < 0 ? -back : back)) >> 31;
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
  alignas(kCacheLine) Floats scales_[kVectors];
  alignas(kCacheLine) Integers totals_[kVectors];
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace fusecheck::emulator
