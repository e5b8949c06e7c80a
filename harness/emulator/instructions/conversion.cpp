// cvt. Besides a few direct paths, a float goes through double, which holds every source exactly.
#include <algorithm>

#include "harness/emulator/instructions/fast_halves.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

template <class F>
Handler for_any_integer(const Decoder& decoder, Type type, F make) {
  if (size_of(type) != 1) return for_integer(decoder, type, make);
  return is_signed(type) ? make(int8_t{}) : make(uint8_t{});
}

void integer_to_integer(Decoder& decoder, Type to, Type from) {
  const bool saturate = decoder.take("sat");
  const Handler run = for_any_integer(decoder, to, [&]<class To>(To) {
    return for_any_integer(decoder, from, [&]<class From>(From) {
      if (!saturate) return lanewise<To, From>([](From a) { return a; });
      return lane_by_lane<To, From>([](From a) {
        using Limits = std::numeric_limits<To>;
        if (std::in_range<To>(a)) return static_cast<To>(a);
        return std::cmp_less(a, 0) ? Limits::min() : Limits::max();
      });
    });
  });
  decoder.emit_plain(run, to, {from});
}

void integer_to_float(Decoder& decoder, Type to, Type from) {
  take_float_modifiers(decoder, to);
  if (is_pair(to)) decoder.reject();
  const Handler run = for_any_integer(decoder, from, [&]<class From>(From) {
    if (decoder.mode.saturate && !is_half(to)) {
      return to == Type::f32 ? lanewise<float, From>([](From a) { return a > 0; })
                             : lanewise<double, From>([](From a) { return a > 0; });
    }
    if (to == Type::f32) return lanewise<float, From>([](From a) { return a; });
    if (to == Type::f64) return lane_by_lane<double, From>([](From a) { return a; });
    return lane_by_lane<uint32_t, From>(
        [](From a, Mode mode) { return pack_half(static_cast<double>(a), mode); });
  });
  apply_rounding(decoder.emit_plain(run, to, {from}));
}

// Operand `position` as a double, rounded to an integer if the statement says so.
Slot read_as_double(Decoder& decoder, size_t position, Type from, int integer_rounding) {
  const Mode outer = decoder.mode;
  Slot value = decoder.source(position, from);
  if (from == Type::f32) {
    value = decoder.compute(lanewise<double, float>([](float a, Mode m) { return flushed(a, m); }),
                            {value});
  } else if (from != Type::f64) {
    decoder.mode = {.bfloat = is_bfloat(from)};
    value = decoder.compute(
        lane_by_lane<double, uint32_t>([](uint32_t a, Mode m) { return unpack_half(a, m); }),
        {value});
  }
  if (integer_rounding >= 0) {
    const std::array<Handler, 4> rounders{
        lanewise<double, double>([](double a) { return std::nearbyint(a); }),
        lanewise<double, double>([](double a) { return std::trunc(a); }),
        lanewise<double, double>([](double a) { return std::floor(a); }),
        lanewise<double, double>([](double a) { return std::ceil(a); })};
    value = decoder.compute(rounders[integer_rounding], {value});
  }
  decoder.mode = outer;
  return value;
}

Handler double_to_integer(Decoder& decoder, Type to, Type from) {
  // NaN becomes zero, except that it sets the top bit when either side is 64 bits wide.
  decoder.mode.variant = from == Type::f64 || size_of(to) == 8 ? 1 : 0;
  return for_any_integer(decoder, to, []<class To>(To) {
    return lane_by_lane<To, double>([](double a, Mode mode) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(a)) return static_cast<To>(uint64_t{mode.variant} << (8 * sizeof(To) - 1));
      if (a >= static_cast<double>(Limits::max())) return Limits::max();
      return a <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(a);
    });
  });
}

Handler double_to_float(Type to) {
  if (to == Type::f64) {
    return lanewise<double, double>(
        [](double a, Mode m) { return m.saturate ? unit_clamped(a) : a; });
  }
  if (to == Type::f32) {
    return lanewise<float, double>([](double a, Mode mode) {
      return finished(static_cast<float>(mode.saturate ? unit_clamped(a) : a), mode);
    });
  }
  return lane_by_lane<uint32_t, double>([](double a, Mode mode) {
    mode.flush = false;  // .ftz is about the float32 side alone
    return pack_half(a, mode);
  });
}

Handler direct_path(Type to, Type from, Mode mode) {
  if (mode.flush || mode.relu || mode.finite || mode.rounding != Rounding::nearest_even)
    return nullptr;
  if (mode.saturate) {
    if (to != Type::f32 || from != Type::f32) return nullptr;
    return lanewise<float, float>([](float a) { return unit_clamped(a); });
  }
  if (to == Type::f32 && from == Type::f16) {
    return lanewise<float, uint32_t>([](uint32_t a) { return widen_float16(a); });
  }
  if (to == Type::f32 && from == Type::bf16) {
    return lanewise<float, uint32_t>([](uint32_t a) { return widen_bfloat16(a); });
  }
  if (from != Type::f32 || !is_half(to)) return nullptr;
  return is_bfloat(to) ? lanewise<uint32_t, float>([](float a) { return narrow_to_bfloat16(a); })
                       : lanewise<uint32_t, float>([](float a) { return narrow_to_float16(a); });
}

void float_to_any(Decoder& decoder, Type to, Type from) {
  if (is_pair(from)) decoder.reject();
  take_float_modifiers(decoder, to);
  const int integer_rounding = decoder.take_one_of({"rni", "rzi", "rmi", "rpi"});
  decoder.mode.finite = decoder.take("satfinite");
  if (to == Type::f16) decoder.mode.flush = false;  // as hardware has it
  const Handler direct = integer_rounding < 0 ? direct_path(to, from, decoder.mode) : nullptr;
  const auto convert = [&](size_t position, Slot result) {
    if (direct != nullptr) {
      decoder.emit(direct, {result, decoder.source(position, from)});
    } else {
      const Slot value = read_as_double(decoder, position, from, integer_rounding);
      const Handler run =
          is_integer(to) ? double_to_integer(decoder, to, from) : double_to_float(to);
      apply_rounding(decoder.emit(run, {result, value}));
    }
    return result;
  };
  if (!is_pair(to)) {
    convert(1, decoder.destination(0, to));
    return;
  }
  decoder.emit(
      lanewise<uint32_t, uint32_t, uint16_t>(
          [](uint32_t high, uint32_t low) { return (high << 16U) | low; }),
      {decoder.destination(0, to), convert(1, decoder.scratch()), convert(2, decoder.scratch())});
}

void round_to_tf32(Decoder& decoder) {
  const int direction = decoder.take_one_of({"rn", "rz"});
  if (direction < 0) decoder.reject();
  decoder.mode.rounding = static_cast<Rounding>(direction);
  decoder.mode.relu = decoder.take("relu");
  decoder.mode.finite = decoder.take("satfinite");
  decoder.require(decoder.mode.finite ? 100 : 90);
  const Handler run = lane_by_lane<uint32_t, float>([](float a, Mode mode) {
    constexpr FloatFormat tf32{8, 10};
    const double largest = mode.finite ? decode_float(tf32.largest(), tf32) : INFINITY;
    const double value = mode.relu && a <= 0 ? 0 : std::clamp<double>(a, -largest, largest);
    return encode_float(value, tf32, mode.rounding) << 13U;
  });
  decoder.emit_plain(run, Type::b32, {Type::f32});
}

// With .rna it is to nearest, with ties away from zero. The 13 bits that TF32 lacks become zero.
void float_to_tf32(Decoder& decoder) {
  if (decoder.take_type() != Type::f32) decoder.reject();
  if (!decoder.take("rna")) return round_to_tf32(decoder);
  decoder.mode.saturate = decoder.take("satfinite");
  const Handler run = lanewise<uint32_t, uint32_t>([](uint32_t bits, Mode mode) {
    const uint32_t magnitude = bits & 0x7fffffffU;
    if (magnitude > 0x7f800000) return bits & 0xffffe000U;
    const uint32_t rounded = (magnitude + 0x1000) & 0xffffe000U;
    return (bits & 0x80000000U) | std::min(rounded, mode.saturate ? 0x7f7fe000U : 0x7f800000U);
  });
  decoder.emit_plain(run, Type::b32, {Type::f32});
}

// Two integers, each clamped to a narrow type, below what is left of an optional third.
void pack_integers(Decoder& decoder) {
  const int type = decoder.take_one_of({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  if (type < 0 || !decoder.take("sat") || !decoder.take("s32")) decoder.reject();
  decoder.mode.count = static_cast<uint8_t>(2 << type / 2);
  decoder.mode.variant = static_cast<uint8_t>(type % 2);
  const Handler run = lane_by_lane<uint32_t, int32_t, int32_t, uint32_t>(
      [](int32_t a, int32_t b, uint64_t rest, Mode mode) {
        const int32_t all = (1 << mode.count) - 1;
        const int32_t low = mode.variant == 1 ? -(1 << (mode.count - 1)) : 0;
        for (const int32_t part : {a, b})
          rest = rest << mode.count | static_cast<uint32_t>(std::clamp(part, low, low + all) & all);
        return rest;
      });
  decoder.emit(
      run, {decoder.destination(0, Type::b32), decoder.source(1, Type::s32),
            decoder.source(2, Type::s32),
            decoder.take("b32") ? decoder.source(3, Type::b32) : decoder.literal(0, Type::b32)});
}

void decode_cvt(Decoder& decoder) {
  if (decode_narrow_conversion(decoder)) return;
  if (decoder.take("pack")) {
    pack_integers(decoder);
    return;
  }
  if (decoder.take("tf32")) {
    float_to_tf32(decoder);
    return;
  }
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  if (to == Type::pred || from == Type::pred) decoder.reject();
  if (!is_integer(from)) {
    float_to_any(decoder, to, from);
  } else if (is_integer(to)) {
    integer_to_integer(decoder, to, from);
  } else {
    integer_to_float(decoder, to, from);
  }
}

}  // namespace

Opcodes conversion_opcodes() { return {{"cvt", decode_cvt}}; }

}  // namespace fusecheck::emulator
