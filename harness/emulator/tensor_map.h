// What the emulator keeps in the 128 opaque bytes of a CUtensorMap.
#pragma once

#include <array>
#include <cstddef>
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
  b4,         // two in a byte
  b4_padded,  // each 16 take 16 bytes of shared memory
  b6_padded,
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
  uint8_t atomicity = 0;  // the swizzle keeps 16 bytes together, 32, 32 with a flip, or 64

  // A byte, for elements that are smaller.
  Type type() const;
  // Of an element in global memory, and in shared memory.
  uint32_t bits() const;
  uint32_t shared_bits() const { return is_padded() ? 8 : bits(); }
  bool is_padded() const { return element >= TensorElement::b4_padded; }
  uint32_t row_bytes() const { return box[0] * shared_bits() / 8; }
  uint32_t atom_bytes() const { return std::array{16U, 32U, 32U, 64U}[atomicity]; }
  uint32_t swizzle_bytes() const { return 16U << swizzle; }
  // What CUDA's documentation forbids of it, or nothing.
  std::string problem() const;
};
static_assert(sizeof(TensorMap) <= kTensorMapBytes);

// It also reads the hardware's own layout, which CuTe DSL writes without asking the driver.
TensorMap read_tensor_map(const std::byte* bytes);

}  // namespace fusecheck::emulator
