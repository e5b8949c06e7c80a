// What a tcgen05.mma multiplies, from its statement and from its instruction descriptor.
#pragma once

#include "harness/emulator/instructions/fp4_sums.h"
#include "harness/emulator/tcgen05/common.h"

namespace fusecheck::emulator {

enum class ProductKind : uint8_t { f16, tf32, f8f6f4, i8, mxf8f6f4, mxf4, mxf4nvf4 };

// What the statement says. It fits an Instruction's offset.
struct ProductForm {
  ProductKind kind = ProductKind::f16;
  uint8_t scales = 0;    // for each row, if it has block scales
  uint8_t halvings = 0;  // of D, before it is added
  bool left_in_tensor_memory = false;
  bool is_stationary = false;  // .ws
  bool shifts_left = false;
  bool masks_lanes = false;
  bool masks_columns = false;
};

// A or B.
struct ProductSide {
  Factor factor = Factor::f16;
  Storage storage;
  bool negated = false;
  uint32_t first_scale = 0;  // a byte of the word
};

struct ProductShape {
  uint32_t rows = 0;  // in each block
  uint32_t columns = 0;
  Sum sum = Sum::f32;
  bool saturates = false;
  ProductSide left;
  ProductSide right;
  Scaling scaling;
};

// Throws a Fault if the descriptor is not valid for the form.
ProductShape read_shape(const TensorOperation& operation, const ProductForm& form,
                        uint32_t descriptor);

}  // namespace fusecheck::emulator
