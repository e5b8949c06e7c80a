#include "harness/emulator/tensor_map.h"

namespace fusecheck::emulator {

Type TensorMap::type() const {
  using enum Type;
  return std::array{
      u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, f32, f32}[static_cast<size_t>(
      element)];
}

std::string TensorMap::problem() const {
  if (last_dimension >= kMaxTensorRank || element > TensorElement::tf32_ftz || swizzle > 3 ||
      interleave > 2)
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
  const uint32_t row = box[0] * size_of(type());
  if (interleave == 0 && row % 16 != 0) return "a box whose rows are no multiple of 16 bytes";
  if (interleave == 0 && swizzle != 0 && row > swizzle_bytes())
    return "a box whose rows are longer than its swizzle";
  if (fills_nan != 0 && is_integer(type())) return "NaN as the fill for integers";
  return "";
}

}  // namespace fusecheck::emulator
