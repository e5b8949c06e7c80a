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
  float8_e8m0fnu, float4_e2m1fn_x2,
};
// clang-format on

constexpr auto names_of(Dtype /*tag*/) {
  return std::array{"float32",     "float16", "bfloat16",       "float64",         "float8_e4m3fn",
                    "float8_e5m2", "int8",    "uint8",          "int16",           "int32",
                    "int64",       "bool",    "float8_e8m0fnu", "float4_e2m1fn_x2"};
}

// By its name or a common other one, such as `bf16` or `long`, in any letter case.
std::optional<Dtype> dtype_named(std::string_view name);

constexpr int64_t size_of(Dtype dtype) {
  return std::array{4, 2, 2, 8, 1, 1, 1, 1, 2, 4, 8, 1, 1, 1}[static_cast<size_t>(dtype)];
}
// A step of these is as large as the value, so they are judged as integer codes are.
constexpr bool is_code(Dtype dtype) { return dtype >= Dtype::float8_e8m0fnu; }
constexpr bool is_floating(Dtype dtype) { return dtype <= Dtype::float8_e5m2 || is_code(dtype); }
// Whether a result may be off by its last rounding.
constexpr bool is_rounded(Dtype dtype) { return is_floating(dtype) && !is_code(dtype); }
// Such an element holds two numbers, the first in its lower half.
constexpr bool is_packed(Dtype dtype) { return dtype == Dtype::float4_e2m1fn_x2; }
constexpr bool is_differentiable(Dtype dtype) { return dtype <= Dtype::float64; }

struct Limits {
  double lowest = 0;
  double largest = 0;
  double epsilon = 0;   // the spacing at 1; zero for integers and codes
  double smallest = 0;  // below this, a GPU may give zero
};

Limits limits_of(Dtype dtype);

// A packed element gets the value twice, and gives its first.
void store_number(double value, Dtype dtype, std::byte* to,
                  Rounding rounding = Rounding::nearest_even);
double load_number(const std::byte* from, Dtype dtype);
// These take both numbers of each packed element.
std::vector<double> load_numbers(std::span<const std::byte> from, Dtype dtype);
void store_pair(double first, double second, std::byte* to);

}  // namespace fusecheck
