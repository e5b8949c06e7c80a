#include "harness/numbers/dtype.h"

#include <cstring>
#include <limits>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

static_assert(std::endian::native == std::endian::little);

// Each call of `use` is compiled for its own format, which matters once for every element.
template <class F>
[[gnu::flatten]] auto with_format(Dtype dtype, F use) {
  switch (dtype) {
    case Dtype::float16: return use(kFloat16);
    case Dtype::bfloat16: return use(kBfloat16);
    case Dtype::float8_e4m3fn: return use(kFloat8E4M3);
    case Dtype::float8_e5m2: return use(kFloat8E5M2);
    default: return use(kFloat32);
  }
}

template <class Bits>
Bits read_bits(const std::byte* from) {
  Bits bits = 0;
  std::memcpy(&bits, from, sizeof(bits));
  return bits;
}

double load_float(const std::byte* from, FloatFormat format) {
  const int width = 1 + format.exponent_bits + format.fraction_bits;
  if (width == 32) return read_bits<float>(from);
  return decode_float(width == 16 ? read_bits<uint16_t>(from) : read_bits<uint8_t>(from), format);
}

}  // namespace

std::optional<Dtype> dtype_named(std::string_view name) {
  constexpr auto others = std::to_array<std::pair<std::string_view, Dtype>>({
      {"fp16", Dtype::float16},
      {"half", Dtype::float16},
      {"bf16", Dtype::bfloat16},
      {"fp32", Dtype::float32},
      {"fp64", Dtype::float64},
      {"double", Dtype::float64},
      {"float8_e4m3", Dtype::float8_e4m3fn},
      {"float8_e8m0", Dtype::float8_e8m0fnu},
      {"short", Dtype::int16},
      {"int", Dtype::int32},
      {"long", Dtype::int64},
  });
  for (const auto& [other, dtype] : others) {
    if (other == lower_case(name)) return dtype;
  }
  return from_name<Dtype>(name);
}

Limits limits_of(Dtype dtype) {
  if (dtype == Dtype::boolean) return {0, 1};
  if (dtype == Dtype::uint8) return {0, 255};
  if (dtype == Dtype::float8_e8m0fnu) return {decode_e8m0(0), decode_e8m0(kE8M0Nan - 1)};
  if (is_packed(dtype)) return {-6, 6};
  if (!is_floating(dtype)) {
    // Numbers pass through doubles, which hold integers exactly up to 2^53.
    const double bound = power_of_two(std::min(8 * static_cast<int>(size_of(dtype)) - 1, 53));
    return {-bound, bound - 1};
  }
  if (dtype == Dtype::float64) {
    using Double = std::numeric_limits<double>;
    return {Double::lowest(), Double::max(), Double::epsilon(), Double::min()};
  }
  const FloatFormat format = with_format(dtype, [](FloatFormat same) { return same; });
  const double largest = decode_float(format.largest(), format);
  return {-largest, largest, power_of_two(-format.fraction_bits),
          std::max(decode_float(1, format), power_of_two(kFloat32.min_exponent()))};
}

void store_number(double value, Dtype dtype, std::byte* to, Rounding rounding) {
  auto bits = std::bit_cast<uint64_t>(value);
  if (!is_floating(dtype)) {
    bits = static_cast<uint64_t>(static_cast<int64_t>(value));
  } else if (is_code(dtype)) {
    bits = is_packed(dtype) ? encode_float(value, kFloat4E2M1, rounding) * 0x11
                            : encode_e8m0(value, rounding);
  } else if (dtype != Dtype::float64) {
    with_format(dtype, [&](FloatFormat format) {
      const uint32_t code = encode_float(value, format, rounding);
      std::memcpy(to, &code, (1 + format.exponent_bits + format.fraction_bits) / 8);
    });
    return;
  }
  std::memcpy(to, &bits, size_of(dtype));
}

void store_pair(double first, double second, std::byte* to) {
  *to = static_cast<std::byte>(encode_float(first, kFloat4E2M1) | encode_float(second, kFloat4E2M1)
                                                                      << 4U);
}

double load_number(const std::byte* from, Dtype dtype) {
  if (is_packed(dtype)) return decode_float(read_bits<uint8_t>(from), kFloat4E2M1);
  if (is_code(dtype)) return decode_e8m0(read_bits<uint8_t>(from));
  if (dtype == Dtype::float64) return read_bits<double>(from);
  if (is_floating(dtype))
    return with_format(dtype, [&](FloatFormat format) { return load_float(from, format); });
  uint64_t bits = 0;
  std::memcpy(&bits, from, size_of(dtype));
  if (dtype == Dtype::uint8 || dtype == Dtype::boolean) return static_cast<double>(bits);
  const int64_t spare = 64 - 8 * size_of(dtype);
  return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
}

std::vector<double> load_numbers(std::span<const std::byte> from, Dtype dtype) {
  if (is_packed(dtype)) {
    std::vector<double> numbers(2 * from.size());
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = decode_float(std::to_integer<uint32_t>(from[i / 2]) >> (i % 2 * 4), kFloat4E2M1);
    return numbers;
  }
  const size_t width = size_of(dtype);
  std::vector<double> numbers(from.size() / width);
  if (dtype == Dtype::float64 && !from.empty()) {
    std::memcpy(numbers.data(), from.data(), from.size());
    return numbers;
  }
  if (is_rounded(dtype)) {
    with_format(dtype, [&](FloatFormat format) {
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = load_float(&from[i * width], format);
    });
    return numbers;
  }
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = load_number(&from[i * width], dtype);
  return numbers;
}

}  // namespace fusecheck
