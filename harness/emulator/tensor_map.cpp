#include "harness/emulator/tensor_map.h"

#include <algorithm>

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

}  // namespace fusecheck::emulator
