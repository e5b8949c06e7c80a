#include "harness/emulator/instructions/fp4_sums.h"

#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

constexpr size_t kFp4Depth = 64;
constexpr size_t kFp4Group = 16;
constexpr size_t kFp4Groups = kFp4Depth / kFp4Group;
constexpr int32_t kFp4SummedBits = 35;
constexpr int32_t kFp4ZeroExponent = -139;
constexpr std::array<float, 16> kFp4Values{0,    0.5,  1,  1.5,  2,  3,  4,  6,
                                           -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};

std::pair<float, int32_t> take_scale_apart(uint32_t byte, bool is_e4m3) {
  if (!is_e4m3) return {byte == kE8M0Nan ? NAN : 1, static_cast<int32_t>(byte) - kE8M0Bias};
  const uint32_t magnitude = byte & kFloat8E4M3.nan();  // its sign is ignored
  const auto field = static_cast<int32_t>(magnitude >> 3U);
  const float significand = static_cast<float>(magnitude & 7U) / 8 + (field != 0 ? 1.0F : 0.0F);
  return {magnitude == kFloat8E4M3.nan() ? NAN : significand,
          std::max(field, 1) - kFloat8E4M3.bias()};
}

// The loops over a column stay loops, so that each becomes a few vector instructions.
struct SumFp4 {
  template <class T>
  using Rows = std::array<T, kProductRows>;

  void operator()(const Fp4Factors& a, const Fp4Factors& b, uint32_t* sums) const {
    for (size_t column = 0; column < b.values.size() / kFp4Depth; ++column)
      add_column(a, b, column, sums + column * kProductRows);
  }

  static Rows<float> sum_group(const float* left, const float* right) {
    Rows<float> sum{};
    for (size_t k = 0; k < kFp4Group; ++k) {
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row)
        sum[row] += left[k * kProductRows + row] * right[k];
    }
    return sum;
  }

  static void add_column(const Fp4Factors& a, const Fp4Factors& b, size_t column, uint32_t* sums) {
    std::array<Rows<float>, kFp4Groups> terms;
    std::array<Rows<int32_t>, kFp4Groups> exponents;
    Rows<int32_t> top;
#pragma GCC unroll 1
    for (size_t row = 0; row < kProductRows; ++row) {
      const auto magnitude = static_cast<int32_t>(sums[row] & INT32_MAX);
      top[row] = magnitude == 0 ? kFp4ZeroExponent : std::max(magnitude >> 23, 1) - 127;
    }
    for (size_t group = 0; group < kFp4Groups; ++group) {
      const size_t in_a = group * kProductRows;
      const size_t in_b = column * kFp4Groups + group;
      const Rows<float> sum = sum_group(&a.values[in_a * kFp4Group], &b.values[in_b * kFp4Group]);
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row) {
        terms[group][row] = sum[row] * a.significands[in_a + row] * b.significands[in_b];
        const int32_t exponent = a.exponents[in_a + row] + b.exponents[in_b];
        exponents[group][row] =
            (a.present[in_a + row] & b.present[in_b]) != 0 ? exponent : kFp4ZeroExponent;
        top[row] = std::max(top[row], exponents[group][row]);
      }
    }
    Rows<double> total;
#pragma GCC unroll 1
    for (size_t row = 0; row < kProductRows; ++row)
      total[row] =
          std::trunc(std::bit_cast<float>(sums[row]) * power_of_two(kFp4SummedBits - top[row]));
    for (size_t group = 0; group < kFp4Groups; ++group) {
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row)
        total[row] += std::trunc(terms[group][row] *
                                 power_of_two(exponents[group][row] + kFp4SummedBits - top[row]));
    }
#pragma GCC unroll 1
    for (size_t row = 0; row < kProductRows; ++row) {
      const uint32_t bits =
          truncate_to_float32(total[row] * power_of_two(top[row] - kFp4SummedBits), 23);
      sums[row] = to_word(finished(std::bit_cast<float>(bits), Mode{}));
    }
  }
};

}  // namespace

void Fp4Factors::decode(std::span<const uint32_t> pairs, std::span<const uint32_t> scales,
                        Scaling scaling, bool is_left, bool negated) {
  const size_t lines = scales.size();
  values.resize(lines * kFp4Depth);
  significands.resize(lines * kFp4Groups);
  exponents.resize(lines * kFp4Groups);
  present.resize(lines * kFp4Groups);
  const uint32_t flip = negated ? 0x88 : 0;
  for (size_t line = 0; line < lines; ++line) {
    const auto at = [&](size_t i, size_t count) {
      return is_left ? i * lines + line : line * count + i;
    };
    for (size_t group = 0; group < kFp4Groups; ++group) {
      uint32_t mask = 0;
      for (size_t k = group * kFp4Group; k < (group + 1) * kFp4Group; ++k) {
        const uint32_t code = (pairs[at(k / 2, kFp4Depth / 2)] ^ flip) >> (k % 2 * 4) & 15U;
        values[at(k, kFp4Depth)] = kFp4Values[code];
        mask = mask << 1U | ((code & 7U) != 0 ? 1 : 0);
      }
      const size_t byte = group * scaling.count / kFp4Groups;
      const auto [significand, exponent] =
          take_scale_apart(scales[line] >> (8 * byte) & 0xffU, scaling.is_e4m3);
      significands[at(group, kFp4Groups)] = significand;
      exponents[at(group, kFp4Groups)] = exponent;
      present[at(group, kFp4Groups)] = significand == 0 ? 0 : mask;
    }
  }
}

void multiply_add(const Fp4Factors& a, const Fp4Factors& b, uint32_t* sums) {
  static const auto best = vectorised<SumFp4, const Fp4Factors&, const Fp4Factors&, uint32_t*>();
  best(a, b, sums);
}

}  // namespace fusecheck::emulator
