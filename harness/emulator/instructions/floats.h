// Floating-point behaviour that several instructions share.
#pragma once

#include <bit>
#include <cmath>
#include <limits>

#include "harness/emulator/decoder.h"
#include "harness/numbers/small_float.h"

namespace fusecheck::emulator {

// All ones if a float's magnitude is above these bits. GCC may turn a comparison into a branch, and
// then use no vectors.
inline int32_t where_above(float value, int32_t bits) {
  return (bits - (std::bit_cast<int32_t>(value) & INT32_MAX)) >> 31;
}

inline int32_t where_nan(float value) { return where_above(value, 0x7f800000); }

// .ftz, which applies to 32-bit values alone.
template <class T>
T flushed(T value, Mode mode) {
  if constexpr (std::is_same_v<T, float>) {
    const int32_t kept = mode.flush ? where_above(value, 0x007fffff) | INT32_MIN : -1;
    return std::bit_cast<float>(std::bit_cast<int32_t>(value) & kept);
  } else {
    return value;
  }
}

// A NaN loses to a number, and -0 is below +0.
template <bool Largest, class T>
T extreme(T a, T b) {
  // With no branches, so that it vectorises.
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto [x, y] = std::pair(std::bit_cast<Bits>(a), std::bit_cast<Bits>(b));
  const T if_equal = std::bit_cast<T>(Largest ? x & y : x | y);
  const T unless_equal = (Largest ? b > a : b < a) ? b : a;
  const T of_numbers = a == b ? if_equal : unless_equal;
  return a != a ? b : of_numbers;  // NOLINT(misc-redundant-expression)
}

// .sat: into [0, 1], with NaN as 0.
template <class T>
T unit_clamped(T value) {
  if (!(value > 0)) return 0;
  return value > 1 ? 1 : value;
}

// A 32-bit result as the hardware gives it, with its one NaN.
template <class T>
T finished(T value, Mode mode) {
  if constexpr (std::is_same_v<T, float>) {
    const int32_t nan = where_nan(value);
    return std::bit_cast<float>((std::bit_cast<int32_t>(flushed(value, mode)) & ~nan) |
                                (nan & INT32_MAX));
  } else {
    return value;
  }
}

constexpr FloatFormat half_format(Mode mode) { return mode.bfloat ? kBfloat16 : kFloat16; }

inline double unpack_half(uint32_t bits, Mode mode) {
  const FloatFormat format = half_format(mode);
  if (mode.flush && (bits & format.infinity()) == 0) bits &= format.sign();
  return decode_float(bits & 0xffffU, format);
}

inline uint32_t pack_half(double value, Mode mode) {
  if (mode.saturate) value = unit_clamped(value);
  if (mode.relu && value <= 0) value = 0;
  const FloatFormat format = half_format(mode);
  if (mode.finite) {
    const double largest = decode_float(format.largest(), format);
    value = std::isnan(value) ? value : std::clamp(value, -largest, largest);
  }
  const uint32_t bits = encode_float(value, format, mode.rounding);
  return mode.flush && (bits & format.infinity()) == 0 ? bits & format.sign() : bits;
}

// Takes .rn, .rz, .rm or .rp, .ftz and .sat into the decoder's mode.
void take_float_modifiers(Decoder& decoder, Type type);

// Makes an emitted instruction run under its mode's rounding direction.
void apply_rounding(Instruction& instruction);

}  // namespace fusecheck::emulator
