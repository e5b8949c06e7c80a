// The element types of tensors, and how a number is stored in each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "harness/numbers/small_float.h"

namespace fusecheck {

// clang-format off
enum class Dtype : uint8_t {
  float32, float16, bfloat16, float64, float8_e4m3fn, float8_e5m2,
  int8, uint8, int16, int32, int64, boolean,
};
// clang-format on

constexpr auto names_of(Dtype /*tag*/) {
  return std::array{"float32", "float16", "bfloat16", "float64", "float8_e4m3fn", "float8_e5m2",
                    "int8",    "uint8",   "int16",    "int32",   "int64",         "bool"};
}

// By its name or a common other one, such as `bf16` or `long`, in any letter case.
std::optional<Dtype> dtype_named(std::string_view name);

constexpr int64_t size_of(Dtype dtype) {
  return std::array{4, 2, 2, 8, 1, 1, 1, 1, 2, 4, 8, 1}[static_cast<size_t>(dtype)];
}
constexpr bool is_floating(Dtype dtype) { return dtype <= Dtype::float8_e5m2; }
constexpr bool is_differentiable(Dtype dtype) { return dtype <= Dtype::float64; }

struct Limits {
  double lowest = 0;
  double largest = 0;
  double epsilon = 0;   // the spacing at 1; zero for integers
  double smallest = 0;  // below this, a GPU may give zero
};

Limits limits_of(Dtype dtype);

void store_number(double value, Dtype dtype, std::byte* to,
                  Rounding rounding = Rounding::nearest_even);
double load_number(const std::byte* from, Dtype dtype);
std::vector<double> load_numbers(std::span<const std::byte> from, Dtype dtype);

}  // namespace fusecheck
