// c = (a ⊙ a_scale) (b ⊙ b_scale)ᵀ, for pairs of e2m1 with an e4m3 scale for each 16 factors. All
// are dense, and a and b are aligned to 16 bytes. The scales are first put in the order that
// Blackwell's tensor cores read, in tiles of 128 rows and four scales.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

constexpr int kNvfp4Rows = 128;       // of a tile, in either matrix
constexpr int kNvfp4StepScales = 16;  // of each row, in one step along the depth

struct Nvfp4Matrix {
  const uint8_t* pairs;
  const uint8_t* scales;
  uint8_t* tiled;  // room for the scales of whole tiles and whole steps
  int64_t rows;
};

struct Nvfp4Launch {
  Element element;
  Nvfp4Matrix a;
  Nvfp4Matrix b;
  float* c;
  int64_t scales;  // of each row
  int64_t steps;
};

struct Nvfp4Steps;

}  // namespace kernels
