// Arithmetic on float, double, half and bfloat16. Approximate instructions are computed to full
// precision, which lies within the error that the PTX manual allows them.
#include <cfenv>
#include <numbers>

#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

template <class T, size_t>
using Repeat = T;

template <class F, size_t... I>
Handler half_operation(std::index_sequence<I...> /*sources*/) {
  return lane_by_lane<uint32_t, Repeat<uint32_t, I>...>([](Repeat<uint32_t, I>... bits, Mode mode) {
    const uint32_t low = pack_half(F{}(unpack_half(bits, mode)...), mode);
    if (!mode.pair) return low;
    return low | (pack_half(F{}(unpack_half(bits >> 16U, mode)...), mode) << 16U);
  });
}

template <class T, bool Vector, class F, bool Flushes = false, size_t... I>
Handler full_operation(std::index_sequence<I...> /*sources*/) {
  const auto compute = [](Repeat<T, I>... values) {
    constexpr Mode mode{.flush = Flushes};
    return finished<T>(F{}(flushed(values, mode)...), mode);
  };
  if constexpr (Vector) {
    return lanewise<T, Repeat<T, I>...>(compute);
  } else {
    return lane_by_lane<T, Repeat<T, I>...>(compute);
  }
}

template <size_t Sources, bool Vector = true, class F>
void emit_operation(Decoder& decoder, Type type, F /*stateless*/) {
  constexpr auto sources = std::make_index_sequence<Sources>{};
  Handler run = half_operation<F>(sources);
  if (type == Type::f32) {
    run = decoder.mode.flush ? full_operation<float, Vector, F, true>(sources)
                             : full_operation<float, Vector, F>(sources);
  }
  if (type == Type::f64) run = full_operation<double, false, F>(sources);
  Instruction& instruction = [&]<size_t... I>(std::index_sequence<I...>) -> Instruction& {
    return decoder.emit_plain(run, type, {Repeat<Type, I>{type}...});
  }(sources);
  if (is_half(type)) return;
  apply_rounding(instruction);
  if (decoder.mode.saturate) {
    if (type != Type::f32) decoder.reject();
    const Slot result = instruction.operands[0];
    decoder.emit(lanewise<float, float>([](float a) { return unit_clamped(a); }), {result, result});
  }
}

template <bool Largest>
void decode_extreme(Decoder& decoder, Type type) {
  const bool keeps_nan = decoder.take("NaN");
  if (decoder.take("xorsign") && decoder.take("abs")) {
    static constexpr auto by_magnitude = [](auto a, auto b) {
      const auto magnitude = extreme<Largest>(std::fabs(a), std::fabs(b));
      return std::signbit(a) != std::signbit(b) ? -magnitude : magnitude;
    };
    if (!keeps_nan) return emit_operation<2>(decoder, type, by_magnitude);
    emit_operation<2>(decoder, type, [](auto a, auto b) {
      return std::isnan(a) || std::isnan(b) ? a + b : by_magnitude(a, b);
    });
  } else if (keeps_nan) {
    emit_operation<2>(decoder, type, [](auto a, auto b) {
      return std::isnan(a) || std::isnan(b) ? a + b : extreme<Largest>(a, b);
    });
  } else {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return extreme<Largest>(a, b); });
  }
}

// Of two halves, whose product is exact. A sum that is not is made odd, so that rounding it a
// second time gives what rounding once would.
double half_fma(double a, double b, double c) {
  const double sum = a * b + c;
  const double part = sum - c;
  const double lost = (a * b - part) + (c - (sum - part));
  if (lost == 0 || !std::isfinite(sum) || (std::bit_cast<uint64_t>(sum) & 1U) != 0) return sum;
  return std::nextafter(sum, lost * INFINITY);
}

// Under .ftz, a quotient is flushed before it is rounded.
float flushed_quotient(float a, float b) {
  const double exact = static_cast<double>(a) / b;
  return std::fabs(exact) < 0x1p-126 * (1 - 0x1p-25) ? std::copysign(0.0F, a / b) : a / b;
}

// div.approx multiplies by a reciprocal, which is zero for the largest divisors.
template <class T>
T approximate_quotient(T a, T b) {
  return std::fabs(b) > 0x1p126F && !std::isinf(b) ? a * std::copysign(T{0}, b) : a / b;
}

bool decode_basic(Decoder& decoder, Type type, bool approximate) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "add") {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return a + b; });
  } else if (opcode == "sub") {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return a - b; });
  } else if (opcode == "mul") {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return a * b; });
  } else if (opcode == "fma" && is_half(type)) {
    emit_operation<3, false>(decoder, type,
                             [](double a, double b, double c) { return half_fma(a, b, c); });
  } else if (opcode == "fma" || opcode == "mad") {
    emit_operation<3>(decoder, type, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  } else if (opcode == "div" && approximate) {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return approximate_quotient(a, b); });
  } else if (opcode == "div" && type == Type::f32 && decoder.mode.flush) {
    emit_operation<2>(decoder, type, [](float a, float b) { return flushed_quotient(a, b); });
  } else if (opcode == "div") {
    emit_operation<2>(decoder, type, [](auto a, auto b) { return a / b; });
  } else if (opcode == "abs") {
    emit_operation<1>(decoder, type, [](auto a) { return std::fabs(a); });
  } else if (opcode == "neg") {
    emit_operation<1>(decoder, type, [](auto a) { return -a; });
  } else if (opcode == "min") {
    decode_extreme<false>(decoder, type);
  } else if (opcode == "max") {
    decode_extreme<true>(decoder, type);
  } else {
    return false;
  }
  return true;
}

double flushed_double(double value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0, value) : value;
}

// Within 1e-9 of the truth before it is rounded. Unlike std::exp2, it vectorises.
inline float exp2_of_float(float x) {
  constexpr double to_whole = 0x1.8p52;  // leaves the nearest integer in the low bits of a sum
  constexpr std::array<double, 7> factorials{720, 120, 24, 6, 2, 1, 1};
  const auto bits = std::bit_cast<int32_t>(x);
  const int32_t limit = std::bit_cast<int32_t>(200.0F) | (where_nan(x) & INT32_MAX);
  const double limited =
      std::bit_cast<float>(std::min(bits & INT32_MAX, limit) | (bits & INT32_MIN));
  const double shifted = limited + to_whole;
  const double rest = (limited - (shifted - to_whole)) * std::numbers::ln2;
  // Its even and odd terms apart, which halves the wait for results.
  std::array<double, 2> parts{1 / 40320.0, 1 / 5040.0};
#pragma GCC unroll 7
  for (size_t i = 0; i < factorials.size(); ++i)
    parts[i % 2] = std::fma(parts[i % 2], rest * rest, 1 / factorials[i]);
  const double series = std::fma(parts[1], rest, parts[0]);
  return static_cast<float>(
      series * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52U));
}

void decode_function(Decoder& decoder, Type type, bool approximate) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "rcp" && approximate && type == Type::f64 && decoder.mode.flush) {
    // Only these two approximations flush a double.
    emit_operation<1, false>(decoder, type,
                             [](double a) { return flushed_double(1 / flushed_double(a)); });
  } else if (opcode == "rsqrt" && type == Type::f64 && decoder.mode.flush) {
    emit_operation<1, false>(decoder, type,
                             [](double a) { return 1 / std::sqrt(flushed_double(a)); });
  } else if (opcode == "rcp") {
    emit_operation<1>(decoder, type, [](auto a) { return 1 / a; });
  } else if (opcode == "sqrt") {
    emit_operation<1>(decoder, type, [](auto a) { return std::sqrt(a); });
  } else if (opcode == "rsqrt") {
    emit_operation<1>(decoder, type, [](double a) { return 1 / std::sqrt(a); });
  } else if (opcode == "sin") {
    emit_operation<1, false>(decoder, type, [](auto a) { return std::sin(a); });
  } else if (opcode == "cos") {
    emit_operation<1, false>(decoder, type, [](auto a) { return std::cos(a); });
  } else if (opcode == "lg2") {
    emit_operation<1, false>(decoder, type, [](auto a) { return std::log2(a); });
  } else if (opcode == "ex2" && type == Type::f32) {
    emit_operation<1>(decoder, type, [](auto a) { return exp2_of_float(static_cast<float>(a)); });
  } else if (opcode == "ex2") {
    emit_operation<1, false>(decoder, type, [](auto a) { return std::exp2(a); });
  } else if (opcode == "tanh") {
    emit_operation<1, false>(decoder, type, [](auto a) { return std::tanh(a); });
  } else if (opcode == "copysign") {
    const auto make = []<class T>(T) {
      constexpr T sign = T{1} << (8 * sizeof(T) - 1);
      return lanewise<T, T, T>([](T from, T to) { return (from & sign) | (to & ~sign); });
    };
    decoder.emit_plain(for_word(type, make), type, {type, type});
  } else {
    decoder.reject();
  }
}

void run_with_rounding(Warp& warp, const Instruction& instruction) {
  constexpr std::array directions{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(directions[static_cast<size_t>(instruction.mode.rounding)]);
  instruction.before(warp, instruction);
  std::fesetround(FE_TONEAREST);
}

}  // namespace

void take_float_modifiers(Decoder& decoder, Type type) {
  Mode& mode = decoder.mode;
  mode.rounding = static_cast<Rounding>(std::max(decoder.take_one_of({"rn", "rz", "rm", "rp"}), 0));
  mode.flush = decoder.take("ftz");
  mode.saturate = decoder.take("sat");
  mode.relu = is_half(type) && decoder.take("relu");
  mode.bfloat = is_bfloat(type);
  mode.pair = is_pair(type);
}

void apply_rounding(Instruction& instruction) {
  if (instruction.mode.rounding == Rounding::nearest_even) return;
  instruction.before = std::exchange(instruction.run, run_with_rounding);
}

void decode_float_arithmetic(Decoder& decoder, Type type) {
  if (type == Type::pred) decoder.reject();
  take_float_modifiers(decoder, type);
  if (type == Type::f32 && decode_mixed_precision(decoder)) return;
  if (type == Type::f32 && decoder.operand_count() == 4 &&
      (decoder.opcode() == "min" || decoder.opcode() == "max"))
    return decode_extreme_of_three(decoder);
  const bool approximate = decoder.take_one_of({"approx", "full"}) == 0;
  if (!decode_basic(decoder, type, approximate)) decode_function(decoder, type, approximate);
}

}  // namespace fusecheck::emulator
