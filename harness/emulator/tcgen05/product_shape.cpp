#include "harness/emulator/tcgen05/product_shape.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t field_of(uint32_t descriptor, uint32_t first, uint32_t bits) {
  return descriptor >> first & ((1U << bits) - 1);
}

std::optional<Factor> factor_of(ProductKind kind, uint32_t code) {
  using enum Factor;
  using Factors = std::array<std::optional<Factor>, 8>;
  switch (kind) {
    case ProductKind::f16: return Factors{f16, bf16}[code];
    case ProductKind::tf32: return Factors{std::nullopt, std::nullopt, tf32}[code];
    case ProductKind::i8: return Factors{u8, s8}[code];
    case ProductKind::mxf4:
    case ProductKind::mxf4nvf4: return Factors{std::nullopt, e2m1}[code];
    default: return Factors{e4m3, e5m2, std::nullopt, e2m3, e3m2, e2m1}[code];
  }
}

[[noreturn]] void refuse_descriptor(const TensorOperation& operation, const std::string& what) {
  operation.fail(FaultKind::trap, "issues a tcgen05.mma whose instruction descriptor has " + what);
}

ProductSide read_side(const TensorOperation& operation, const ProductForm& form,
                      uint32_t descriptor, uint32_t side) {
  const std::optional<Factor> factor = factor_of(form.kind, field_of(descriptor, 7 + 3 * side, 3));
  if (!factor) refuse_descriptor(operation, "an element type that its kind lacks");
  ProductSide read{.factor = *factor,
                   .storage = {field_of(descriptor, 15 + side, 1) != 0, bytes_of(*factor)},
                   .negated = field_of(descriptor, 13 + side, 1) != 0};
  if (form.kind >= ProductKind::mxf4) {
    if (read.storage.turned)
      refuse_descriptor(operation, "a transposed matrix of packed 4-bit elements");
  } else if (*factor >= Factor::e3m2 && *factor <= Factor::e2m1) {
    read.storage.packed_bits = *factor == Factor::e2m1 ? 4 : 6;
  }
  if (form.scales == 0) return read;
  read.first_scale = field_of(descriptor, side == 0 ? 29 : 4, 2);
  if (read.first_scale % form.scales != 0)
    refuse_descriptor(operation, "block scales that start at a misaligned byte");
  return read;
}

Sum read_sum(const TensorOperation& operation, const ProductForm& form, uint32_t descriptor,
             Factor left) {
  const uint32_t code = form.scales != 0 ? 1 : field_of(descriptor, 4, 2);
  const bool may_be_half = left == Factor::f16 || form.kind == ProductKind::f8f6f4;
  if (form.kind == ProductKind::i8 ? code != 2 : code != 1 && (code != 0 || !may_be_half))
    refuse_descriptor(operation, "a type of D that does not go with those of A and B");
  return std::array{Sum::f16, Sum::f32, Sum::s32}[code];
}

bool is_valid_shape(const ProductForm& form, uint32_t blocks, uint32_t rows, uint32_t columns,
                    const Storage& right) {
  if (form.is_stationary)
    return (rows == 32 || rows == 64 || rows == 128) &&
           (columns == 64 || columns == 128 || columns == 256);
  const uint32_t step = (right.turned && right.size == 1 ? 16 : 8) * blocks;
  const bool may_be_half = form.scales == 0 || blocks == 2;
  return (rows == 128 * blocks || (rows == 64 * blocks && may_be_half)) && columns != 0 &&
         columns <= 256 && columns % step == 0;
}

}  // namespace

ProductShape read_shape(const TensorOperation& operation, const ProductForm& form,
                        uint32_t descriptor) {
  if (field_of(descriptor, 2, 1) != 0) refuse_descriptor(operation, "a sparse matrix");
  ProductShape shape{
      .columns = field_of(descriptor, 17, 6) * 8,
      .saturates = field_of(descriptor, 3, 1) != 0,
      .left = read_side(operation, form, descriptor, 0),
      .right = read_side(operation, form, descriptor, 1),
      .scaling = {form.scales, form.scales != 0 && field_of(descriptor, 23, 1) == 0}};
  shape.sum = read_sum(operation, form, descriptor, shape.left.factor);
  const uint32_t rows = field_of(descriptor, 24, 5) * 16;
  const auto blocks = static_cast<uint32_t>(operation.blocks().size());
  if (!is_valid_shape(form, blocks, rows, shape.columns, shape.right.storage))
    refuse_descriptor(
        operation, "a shape of " + std::to_string(rows) + " by " + std::to_string(shape.columns) +
                       ", which it cannot multiply with cta_group::" + std::to_string(blocks));
  shape.rows = rows / blocks;
  if (shape.scaling.is_e4m3 && form.scales != 4)
    refuse_descriptor(operation, "E4M3 scales for blocks of 32");
  if (form.kind >= ProductKind::mxf4 && field_of(descriptor, 31, 1) != 0)
    refuse_descriptor(operation, "a depth of 96, which needs sm_103a");
  return shape;
}

}  // namespace fusecheck::emulator
