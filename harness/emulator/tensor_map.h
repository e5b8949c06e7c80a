// What the emulator keeps in the 128 opaque bytes of a CUtensorMap.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "harness/emulator/ptx/types.h"

namespace fusecheck::emulator {

constexpr uint32_t kTensorMapBytes = 128;
constexpr uint32_t kMaxTensorRank = 5;

// In the order of tensormap.replace.
enum class TensorElement : uint8_t {
  u8,
  u16,
  u32,
  s32,
  u64,
  s64,
  f16,
  f32,
  f32_ftz,
  f64,
  bf16,
  tf32,
  tf32_ftz,
};

// Dimension 0 changes fastest.
struct TensorMap {
  uint64_t address = 0;
  uint64_t unused = 0;  // CUTLASS and Triton clear a bit here, to work round old drivers
  std::array<uint64_t, kMaxTensorRank - 1> strides{};  // in bytes, from dimension 1 on
  std::array<uint32_t, kMaxTensorRank> last_indices{};
  std::array<uint32_t, kMaxTensorRank> box{};
  std::array<uint32_t, kMaxTensorRank> steps{};
  uint8_t last_dimension = 0;
  TensorElement element = TensorElement::u8;
  uint8_t interleave = 0;
  uint8_t swizzle = 0;  // none, or 32, 64 or 128 bytes
  uint8_t fills_nan = 0;

  Type type() const;
  uint32_t swizzle_bytes() const { return 16U << swizzle; }
  // What CUDA's documentation forbids of it, or nothing.
  std::string problem() const;
};
static_assert(sizeof(TensorMap) <= kTensorMapBytes);

}  // namespace fusecheck::emulator
