// The conversions between float and the half types that kernels run most, in a form that
// vectorises. They agree with numbers/small_float.h.
#pragma once

#include <bit>
#include <cstdint>

namespace fusecheck::emulator {

inline float widen_bfloat16(uint32_t bits) { return std::bit_cast<float>(bits << 16U); }

inline float widen_float16(uint32_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t normal = (magnitude << 13U) + (magnitude < 0x7c00 ? 0x38000000 : 0x70000000);
  const uint32_t number = (magnitude < 0x400 ? subnormal : normal) | ((bits & 0x8000U) << 16U);
  return std::bit_cast<float>(magnitude > 0x7c00 ? 0x7fffffff : number);
}

inline uint32_t narrow_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + 0x7fff + ((bits >> 16U) & 1U)) >> 16U;
  return (bits & 0x7fffffffU) > 0x7f800000 ? 0x7fff : rounded;
}

inline uint32_t narrow_to_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  // Adding a half leaves a subnormal's rounded bits at the bottom of the float.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  const uint32_t normal = (magnitude - 0x38000000 + 0xfff + ((magnitude >> 13U) & 1U)) >> 13U;
  const uint32_t finite = magnitude < 0x38800000 ? subnormal : normal;
  const uint32_t number = (magnitude < 0x47800000 ? finite : 0x7c00) | ((bits >> 16U) & 0x8000U);
  return magnitude > 0x7f800000 ? 0x7fff : number;
}

}  // namespace fusecheck::emulator
