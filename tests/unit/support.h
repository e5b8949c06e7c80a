// What the unit tests share.
#pragma once

#include <gtest/gtest.h>

#include "fuzz/sources/random.h"
#include "harness/common/error.h"

namespace fusecheck {

// Every form of the language at once.
inline constexpr const char* kEverything =
    "x[..., D], w[D]: float|float32 const, q[B, G*H, 2*R + T], k[B, H, 2*R + T], v[B, H, 2*R + T], "
    "bias[D]?, scale[], cache[B + E, D]: inout, result[B, D]: out, g[B, H]: const in -100.0..0.0, "
    "logits[B, D]: consumed, target[B]: int64 in 0..D or -100, "
    "slots[B]: int64 distinct in 0..B+E or -1, cu[B + 1]: int32 offsets to H, mask[B, H]: bool, "
    "eps in {1e-6, 1e-5}, *, mode in {'a', None}, window in 0..200, p in 0.0..0.5, groups = G "
    "where E >= 0, T >= 0, R <= D, D % 8 == 0, G in {1, 2, 4}";

inline Space space_of(const std::string& signature) {
  return Space({"test", signature, {Dtype::float32, Dtype::float16, Dtype::bfloat16}});
}

// The text of the InputError that `action` throws.
template <class F>
std::string error_of(F action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace fusecheck
