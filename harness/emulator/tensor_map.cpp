#include "harness/emulator/tensor_map.h"

#include <algorithm>
#include <cstring>

namespace fusecheck::emulator {

Type TensorMap::type() const {
  using enum Type;
  return std::array{u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, f32, f32, u8, u8, u8}
      [static_cast<size_t>(element)];
}

uint32_t TensorMap::bits() const {
  if (element < TensorElement::b4) return 8 * size_of(type());
  return element == TensorElement::b6_padded ? 6 : 4;
}

std::string TensorMap::problem() const {
  if (last_dimension >= kMaxTensorRank || element > TensorElement::b6_padded || swizzle > 3 ||
      interleave > 2 || atomicity > 3)
    return "an unknown rank, element type, swizzle or interleaving";
  if (address % 16 != 0) return "an address that is not a multiple of 16";
  for (uint32_t i = 0; i <= last_dimension; ++i) {
    if (box[i] == 0 || box[i] > 256)
      return "a box of " + std::to_string(box[i]) + " elements, outside 1 to 256";
    if (steps[i] == 0 || steps[i] > 8) return "an element stride outside 1 to 8";
    if (i > 0 && (strides[i - 1] % 16 != 0 || strides[i - 1] >> 40U != 0))
      return "a stride of " + std::to_string(strides[i - 1]) +
             " bytes, which is no multiple of 16 below 2^40";
  }
  const uint32_t row = row_bytes();
  if (element == TensorElement::b4 && last_indices[0] % 2 == 0)
    return "an odd number of 4-bit elements in a row";
  if (is_padded()) {
    const auto is_misaligned = [](uint64_t bytes) { return bytes % 32 != 0; };
    if (box[0] != 128 || last_indices[0] % 128 != 127)
      return "padded elements, whose box must have 128 in a row, and whose tensor a multiple of "
             "that";
    if (is_misaligned(address) ||
        std::any_of(strides.begin(), strides.begin() + last_dimension, is_misaligned))
      return "padded elements, and an address or a stride that is no multiple of 32";
  }
  if (interleave == 0 && row % 16 != 0) return "a box whose rows are no multiple of 16 bytes";
  if (interleave == 0 && swizzle != 0 && row > swizzle_bytes())
    return "a box whose rows are longer than its swizzle";
  if (fills_nan != 0 && is_integer(type())) return "NaN as the fill for integers";
  return "";
}

TensorMap read_tensor_map(const std::byte* bytes) {
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), bytes, sizeof(map));
  std::array<uint32_t, 16> words{};
  std::memcpy(words.data(), bytes, sizeof(words));
  const auto field = [&](uint32_t word, uint32_t first, uint32_t bits) {
    return static_cast<uint8_t>(words[word + first / 32] >> first % 32 & ((1U << bits) - 1));
  };
  if (field(2, 0, 4) != 2) return map;  // the hardware's mark of a tiled map, where ours has zeros

  using enum TensorElement;
  map = {.address = map.address,
         .last_dimension = field(2, 4, 3),
         .interleave = field(2, 11, 2),
         .swizzle = field(2, 13, 2),
         .fills_nan = field(2, 15, 1),
         .atomicity = field(2, 19, 2)};
  map.element =
      std::array{u8,      u16, u32,  s32, u64,       s64,       f16,  f32,
                 f32_ftz, f64, bf16, b4,  b4_padded, b6_padded, tf32, tf32_ftz}[field(2, 7, 4)];
  if (field(2, 16, 1) != 0) map.element = map.element == f32_ftz ? tf32_ftz : tf32;
  for (uint32_t i = 0; i < kMaxTensorRank; ++i) {
    if (i < map.strides.size())
      map.strides[i] = (uint64_t{field(7, 4 * i, 4)} << 32U | words[3 + i]) * 16;
    map.last_indices[i] = words[8 + i];
    map.steps[i] = field(13, 3 * i, 3) + 1U;
    map.box[i] = field(13, 24 + 8 * i, 8) + 1U;
  }
  return map;
}

}  // namespace fusecheck::emulator
