// Exact conversions between double and the floating formats that C++ lacks.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace fusecheck {

enum class Rounding : uint8_t { nearest_even, toward_zero, down, up };

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity = true;  // without it, only the all-ones pattern is not a number
  bool has_nan = true;       // without it too, that pattern is the largest number

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int min_exponent() const { return 1 - bias(); }
  constexpr uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr uint32_t nan() const { return sign() - 1; }
  constexpr uint32_t infinity() const {
    return has_infinity ? sign() - (1U << fraction_bits) : nan();
  }
  constexpr uint32_t largest() const { return has_nan ? infinity() - 1 : nan(); }
};

inline constexpr FloatFormat kFloat32{8, 23};
inline constexpr FloatFormat kFloat16{5, 10};
inline constexpr FloatFormat kBfloat16{8, 7};
inline constexpr FloatFormat kFloat8E5M2{5, 2};
inline constexpr FloatFormat kFloat8E4M3{4, 3, false};
inline constexpr FloatFormat kFloat6E3M2{3, 2, false, false};
inline constexpr FloatFormat kFloat6E2M3{2, 3, false, false};
inline constexpr FloatFormat kFloat4E2M1{2, 1, false, false};

// Valid for exponents of normal doubles.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
}

inline double decode_float(uint32_t bits, FloatFormat format) {
  const uint32_t magnitude = bits & format.nan();
  const uint32_t one = 1U << format.fraction_bits;
  const int field = static_cast<int>(magnitude >> format.fraction_bits);
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude <= format.largest()) {
    const uint32_t significand = field == 0 ? magnitude : (magnitude & (one - 1)) | one;
    value = significand * power_of_two(std::max(field, 1) - format.bias() - format.fraction_bits);
  } else if (format.has_infinity && magnitude == format.infinity()) {
    value = std::numeric_limits<double>::infinity();
  }
  const auto negative = static_cast<uint64_t>((bits & format.sign()) != 0);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) | negative << 63U);
}

// Uses integer arithmetic alone, so the result does not depend on the machine's rounding state.
inline uint32_t encode_float(double value, FloatFormat format,
                             Rounding rounding = Rounding::nearest_even) {
  if (std::isnan(value)) return format.nan();
  const bool negative = std::signbit(value);
  const uint32_t sign = static_cast<uint32_t>(negative) * format.sign();
  if (std::isinf(value)) return sign | format.infinity();
  if (value == 0) return sign;

  constexpr uint64_t one = uint64_t{1} << 52U;
  const auto bits = std::bit_cast<uint64_t>(std::fabs(value));
  const int exponent = static_cast<int>(bits >> 52U) - 1023;
  const int kept_exponent = std::max(exponent, format.min_exponent());
  const int dropped = std::min(52 - format.fraction_bits + kept_exponent - exponent, 62);
  const uint64_t significand = (bits & (one - 1)) | one;
  const uint64_t rest = significand & ((uint64_t{1} << dropped) - 1);
  const uint64_t half = uint64_t{1} << (dropped - 1);
  uint64_t code =
      (significand >> dropped) +
      (static_cast<uint64_t>(kept_exponent - format.min_exponent()) << format.fraction_bits);

  const bool nearest = rounding == Rounding::nearest_even;
  const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
  // Not a branch, which random values would mispredict half of the time.
  code += static_cast<uint64_t>(nearest ? rest + (code & 1U) > half : outward && rest != 0);
  if (code > format.largest()) code = nearest || outward ? format.infinity() : format.largest();
  return sign | static_cast<uint32_t>(code);
}

// E8M0, the scale of an MX block, is a power of two with no sign and no zero.
constexpr uint32_t kE8M0Nan = 0xff;
constexpr int kE8M0Bias = 127;

inline double decode_e8m0(uint32_t bits) {
  return bits == kE8M0Nan ? std::numeric_limits<double>::quiet_NaN()
                          : power_of_two(static_cast<int>(bits) - kE8M0Bias);
}

// Of the magnitude. What is too large becomes NaN, and a tie goes up.
inline uint32_t encode_e8m0(double value, Rounding rounding = Rounding::nearest_even) {
  if (!std::isfinite(value)) return kE8M0Nan;
  int exponent = 0;
  const double half = std::frexp(std::max(std::fabs(value), decode_e8m0(0)), &exponent);
  const bool up =
      rounding == Rounding::nearest_even ? half >= 0.75 : rounding == Rounding::up && half > 0.5;
  return std::min<uint32_t>(exponent - 1 + kE8M0Bias + (up ? 1 : 0), kE8M0Nan);
}

}  // namespace fusecheck
