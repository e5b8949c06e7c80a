#include "harness/emulator/instructions/tensor_core.h"

#include "harness/emulator/instructions/fast_halves.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/moderate_sums.h"
#include "harness/emulator/module.h"

namespace fusecheck::emulator {
namespace {

constexpr int32_t kNoExponent = -1000;  // of a zero
constexpr int32_t kFp8Bits = 13;

template <class T>
using Column = std::array<T, kProductRows>;

struct Unpacked {
  float significand;
  int32_t exponent;
  float non_finite;
};

// A subnormal keeps the lowest exponent, and a significand below one.
template <FloatFormat Format>
Unpacked unpack(uint32_t bits) {
  const uint32_t magnitude = bits & (Format.sign() - 1);
  const auto field = static_cast<int32_t>(magnitude >> Format.fraction_bits);
  const uint32_t one = 1U << Format.fraction_bits;
  const uint32_t sign = (bits & Format.sign())
                        << (31 - Format.exponent_bits - Format.fraction_bits);
  const bool finite = magnitude <= Format.largest();
  const auto whole = static_cast<int32_t>((magnitude & (one - 1)) | (field != 0 ? one : 0));
  const uint32_t value =
      std::bit_cast<uint32_t>(static_cast<float>(whole) * (1.0F / static_cast<float>(one)));
  const uint32_t special = (magnitude & (one - 1)) == 0 ? 0x7f800000 : 0x7fffffff;
  return {std::bit_cast<float>(finite ? value | sign : 0),
          magnitude == 0 ? kNoExponent : std::max(field, 1) - Format.bias(),
          std::bit_cast<float>(finite ? 0 : special | sign)};
}

template <FloatFormat Format, uint32_t Shift>
struct FindValues {
  void operator()(Factors& factors, bool negated) const {
    const uint32_t* __restrict bits = factors.bits.data();
    int32_t* __restrict exponents = factors.exponents.data();
    float* __restrict values = factors.values.data();
    int16_t* __restrict short_exponents = factors.short_exponents.data();
    const uint32_t flip = negated ? Format.sign() : 0;
    const size_t count = factors.bits.size();
    int32_t largest = 0;
    uint32_t below_smallest = UINT32_MAX;  // of those that are not zero
    for (size_t i = 0; i < count; ++i) {
      const uint32_t element = bits[i] >> Shift ^ flip;
      const auto magnitude = static_cast<int32_t>(element & (Format.sign() - 1));
      const int32_t field = std::max(magnitude >> Format.fraction_bits, 1);
      const int32_t whole = magnitude - ((field - 1) << Format.fraction_bits);
      const int32_t exponent = field - Format.bias();
      const uint32_t sign = (element & Format.sign()) != 0 ? 1U << 31U : 0;
      const auto unit = static_cast<uint32_t>(std::max(exponent + 127 - Format.fraction_bits, 1));
      values[i] = static_cast<float>(whole) * std::bit_cast<float>(unit << 23U | sign);
      exponents[i] = magnitude == 0 ? kNoExponent : exponent;
      largest = std::max(largest, magnitude);
      below_smallest = std::min(below_smallest, static_cast<uint32_t>(magnitude - 1));
    }
    for (size_t i = 0; i < count; ++i) short_exponents[i] = static_cast<int16_t>(exponents[i]);
    factors.all_finite = std::cmp_less_equal(largest, Format.largest());
    factors.moderate =
        factors.all_finite &&
        (largest == 0 || (unpack<Format>(largest).exponent <= kModerateExponent &&
                          unpack<Format>(below_smallest + 1).exponent >= -kModerateExponent));
  }
};

template <FloatFormat Format, uint32_t Shift>
struct TakeApart {
  void operator()(Factors& factors, bool negated) const {
    const uint32_t* __restrict bits = factors.bits.data();
    float* __restrict significands = factors.significands.data();
    float* __restrict non_finite = factors.non_finite.data();
    const uint32_t flip = negated ? Format.sign() : 0;
    for (size_t i = 0, count = factors.bits.size(); i < count; ++i) {
      const Unpacked element = unpack<Format>(bits[i] >> Shift ^ flip);
      significands[i] = element.significand;
      non_finite[i] = element.non_finite;
    }
  }
};

Summing summing_of(Gpu gpu, const Product& product) {
  const GpuProperties& properties = properties_of(gpu);
  const uint32_t chunk =
      std::min<uint32_t>(product.depth, properties.summed_bytes / bytes_of(product.a));
  const int32_t lowest = (product.sum == Sum::f16 ? 4 : -108) - properties.summed_bits;
  if (is_fp8(product.a) && !properties.is_blackwell()) return {chunk, kFp8Bits, lowest, kFp8Bits};
  return {chunk, properties.summed_bits, lowest, 23};
}

// value × 2^shift, rounded towards zero.
int32_t cut(float value, int32_t shift) {
  return static_cast<int32_t>(value * std::bit_cast<float>(std::max(shift + 127, 0) << 23));
}

// The loops over a column stay loops, so that each becomes a few vector instructions.
template <Sum Kind, class Register = Register256>
struct SumFloats {
  void operator()(const Product& product, const Summing& how, Factors& a, Factors& b,
                  uint32_t* sums) const {
    const bool moderate = Kind == Sum::f32 && a.moderate && b.moderate;
    for (size_t column = 0; column < product.columns; column += kModerateColumns) {
      for (size_t first = 0; first < product.depth; first += how.chunk) {
        const size_t in_a = first * kProductRows;
        const size_t in_b = column * product.depth + first;
        uint32_t* held = sums + column * kProductRows;
        if (moderate && ModerateSums<Register>(how, a, in_a, b, in_b, product.depth).add_to(held))
          continue;
        a.take_apart();
        b.take_apart();
        for (size_t i = 0; i < kModerateColumns; ++i)
          add_chunk(how, a, in_a, b, in_b + i * product.depth, held + i * kProductRows);
      }
    }
  }

  static void add_chunk(Summing how, const Factors& a, size_t in_a, const Factors& b, size_t in_b,
                        uint32_t* sums) {
    Column<float> start;
    Column<float> special;
    Column<int32_t> start_exponent;
    Column<int32_t> top;
#pragma GCC unroll 1
    for (size_t row = 0; row < kProductRows; ++row) {
      const Unpacked c = unpack<Kind == Sum::f16 ? kFloat16 : kFloat32>(sums[row]);
      start[row] = c.significand;
      special[row] = c.non_finite;
      start_exponent[row] = c.exponent;
      top[row] = std::max(c.exponent, how.lowest_exponent);
    }
    const int32_t* exponents = &a.exponents[in_a];
    const float* significands = &a.significands[in_a];
    for (size_t k = 0; k < how.chunk; ++k) {
      const int32_t exponent = b.exponents[in_b + k];
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row)
        top[row] = std::max(top[row], exponents[k * kProductRows + row] + exponent);
    }
    // The sum of so many products just fits 32 bits, so the running sum is added later.
    std::array<Column<int32_t>, 2> totals{};
    for (size_t k = 0; k < how.chunk; ++k) {
      Column<int32_t>& total = totals[k / kTermsThatFit];
      const int32_t exponent = b.exponents[in_b + k] + how.bits;
      const float significand = b.significands[in_b + k];
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row) {
        total[row] += cut(significands[k * kProductRows + row] * significand,
                          exponents[k * kProductRows + row] + exponent - top[row]);
      }
    }
    if (!a.all_finite || !b.all_finite) add_non_finite(how, a, in_a, b, in_b, special);
#pragma GCC unroll 1
    for (size_t row = 0; row < kProductRows; ++row) {
      const double sum = (static_cast<double>(totals[0][row]) + totals[1][row] +
                          cut(start[row], start_exponent[row] + how.bits - top[row])) *
                         power_of_two(top[row] - how.bits);
      if constexpr (Kind == Sum::f16) {
        const uint32_t bits = pack_half(special[row] == 0 ? sum : special[row], Mode{});
        sums[row] = bits == kFloat16.sign() ? 0 : bits;
      } else {
        const uint32_t other = to_word(finished(special[row], Mode{}));
        const uint32_t bits = truncate_to_float32(sum, how.kept_bits);
        sums[row] = special[row] == 0 ? bits : other;
      }
    }
  }

  static void add_non_finite(Summing how, const Factors& a, size_t in_a, const Factors& b,
                             size_t in_b, Column<float>& special) {
    Column<float> sum = special;
    for (size_t k = 0; k < how.chunk; ++k, in_a += kProductRows) {
      const float factor = b.significands[in_b + k] + b.non_finite[in_b + k];
#pragma GCC unroll 1
      for (size_t row = 0; row < kProductRows; ++row)
        sum[row] += (a.significands[in_a + row] + a.non_finite[in_a + row]) * factor;
    }
    for (size_t row = 0; row < kProductRows; ++row)
      special[row] = std::isfinite(sum[row]) ? 0 : sum[row];
  }
};

struct SumIntegers {
  void operator()(const Product& product, const Summing& /*how*/, const Factors& a,
                  const Factors& b, uint32_t* sums) const {
    for (size_t column = 0; column < product.columns; ++column, sums += kProductRows) {
      Column<int32_t> total{};
      for (size_t k = 0; k < product.depth; ++k) {
        const int32_t factor = b.exponents[column * product.depth + k];
#pragma GCC unroll 1
        for (size_t row = 0; row < kProductRows; ++row)
          total[row] += a.exponents[k * kProductRows + row] * factor;
      }
      for (size_t row = 0; row < kProductRows; ++row) {
        const int64_t sum = int64_t{total[row]} + static_cast<int32_t>(sums[row]);
        sums[row] = static_cast<uint32_t>(
            product.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
      }
    }
  }
};

template <template <FloatFormat, uint32_t> class Pass>
void run_pass(Factor format, Factors& factors, bool negated) {
  static const std::array passes{vectorised<Pass<kFloat16, 0>, Factors&, bool>(),
                                 vectorised<Pass<kBfloat16, 0>, Factors&, bool>(),
                                 vectorised<Pass<FloatFormat{8, 10}, 13>, Factors&, bool>(),
                                 vectorised<Pass<kFloat8E4M3, 0>, Factors&, bool>(),
                                 vectorised<Pass<kFloat8E5M2, 0>, Factors&, bool>(),
                                 vectorised<Pass<kFloat6E3M2, 0>, Factors&, bool>(),
                                 vectorised<Pass<kFloat6E2M3, 0>, Factors&, bool>(),
                                 vectorised<Pass<kFloat4E2M1, 2>, Factors&, bool>()};
  passes[static_cast<size_t>(format)](factors, negated);
}

// `shifts` has an exponent for each factor.
struct ShiftExponents {
  void operator()(Factors& factors, const int32_t* __restrict shifts) const {
    int32_t* __restrict exponents = factors.exponents.data();
    float* __restrict values = factors.values.data();
    int16_t* __restrict short_exponents = factors.short_exponents.data();
    int32_t farthest = 0;
    for (size_t i = 0, count = factors.bits.size(); i < count; ++i) {
      const bool is_zero = exponents[i] == kNoExponent;
      exponents[i] += is_zero ? 0 : shifts[i];
      short_exponents[i] = static_cast<int16_t>(exponents[i]);
      farthest = std::max(farthest, is_zero ? 0 : std::abs(exponents[i]));
      values[i] *= std::bit_cast<float>((std::clamp(shifts[i], -64, 64) + 127) << 23);
    }
    factors.moderate = factors.moderate && farthest <= kModerateExponent;
  }
};

template <class F>
constexpr auto kSumWith =
    vectorised<F, const Product&, const Summing&, Factors&, Factors&, uint32_t*>;

}  // namespace

void Factors::decode(Factor format, bool negated) {
  exponents.resize(bits.size());
  if (format >= Factor::s8) {
    std::ranges::transform(bits, exponents.begin(), [&](uint32_t word) -> int32_t {
      return format == Factor::s8 ? static_cast<int8_t>(word) : static_cast<uint8_t>(word);
    });
    return;
  }
  decoded_as = format;
  was_negated = negated;
  is_apart = false;
  values.resize(bits.size());
  short_exponents.resize(bits.size());
  run_pass<FindValues>(format, *this, negated);
}

void Factors::scale(std::span<const uint32_t> scales, bool is_left) {
  thread_local std::vector<int32_t> shifts;
  shifts.resize(bits.size());
  const size_t depth = bits.size() / scales.size();
  for (size_t line = 0; line < scales.size(); ++line) {
    const uint32_t byte = scales[line] & 0xffU;
    const auto [first, step] =
        is_left ? std::pair(line, scales.size()) : std::pair(line * depth, size_t{1});
    for (size_t k = 0; k < depth; ++k)
      shifts[first + k * step] = static_cast<int32_t>(byte) - kE8M0Bias;
    if (byte != kE8M0Nan) continue;
    take_apart();
    all_finite = moderate = false;
    non_finite[first] = NAN;
  }
  static const auto shift = vectorised<ShiftExponents, Factors&, const int32_t*>();
  shift(*this, shifts.data());
}

[[gnu::noinline]] void Factors::take_apart() {
  if (std::exchange(is_apart, true)) return;
  significands.resize(bits.size());
  non_finite.resize(bits.size());
  run_pass<TakeApart>(decoded_as, *this, was_negated);
}

Product take_product_types(Decoder& decoder) {
  const int sum = decoder.take_first_of({"f32", "f16", "s32"});
  const auto take_factor = [&] {
    return decoder.take_first_of(
        {"f16", "bf16", "tf32", "e4m3", "e5m2", "e3m2", "e2m3", "e2m1", "s8", "u8"});
  };
  const int a = take_factor();
  const int b = take_factor();
  if (std::min({sum, a, b}) < 0) decoder.reject();
  const Product product{static_cast<Factor>(a), static_cast<Factor>(b), static_cast<Sum>(sum),
                        decoder.take("satfinite")};
  const bool integers = product.sum == Sum::s32;
  if (bytes_of(product.a) != bytes_of(product.b) || integers != (product.a >= Factor::s8) ||
      integers != (product.b >= Factor::s8))
    decoder.reject();
  Program& program = decoder.linker().program();
  program.uses_tf32 = program.uses_tf32 || product.a == Factor::tf32;
  program.uses_fp8 =
      program.uses_fp8 || (is_fp8(product.a) && program.module->syntax().architecture < 100);
  return product;
}

void multiply_add(Gpu gpu, const Product& product, Factors& a, Factors& b, uint32_t* sums) {
  static const std::array ways{widest_vectors() == Vectors::avx512
                                   ? kSumWith<SumFloats<Sum::f32, Register512>>()
                                   : kSumWith<SumFloats<Sum::f32>>(),
                               kSumWith<SumFloats<Sum::f16>>(), kSumWith<SumIntegers>()};
  ways[static_cast<size_t>(product.sum)](product, summing_of(gpu, product), a, b, sums);
}

}  // namespace fusecheck::emulator
