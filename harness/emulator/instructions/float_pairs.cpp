// Blackwell's float32 arithmetic: on pairs, on halves mixed with floats, and on three values.
#include "harness/emulator/instructions/fast_halves.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

struct FloatSum {
  float operator()(float a, float b, float /*c*/) const { return a + b; }
};
struct FloatDifference {
  float operator()(float a, float b, float /*c*/) const { return a - b; }
};
struct FloatProduct {
  float operator()(float a, float b, float /*c*/) const { return a * b; }
};
struct FusedFloatSum {
  float operator()(float a, float b, float c) const { return std::fma(a, b, c); }
};

// A register of 64 bits is a row of twice as many floats.
template <class F>
struct OnFloatPairs {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const Mode mode{.flush = instruction.mode.flush};
    const Lanes<float> a(warp, instruction.operands[1]);
    const Lanes<float> b(warp, instruction.operands[2]);
    const Lanes<float> c(warp, instruction.operands[3]);
    std::array<float, size_t{2} * kWarpSize> results;
    for (uint32_t i = 0; i < results.size(); ++i)
      results[i] =
          finished(F{}(flushed(a[i], mode), flushed(b[i], mode), flushed(c[i], mode)), mode);
    write_lanes<uint64_t>(warp, instruction.operands[0], std::bit_cast<Values<uint64_t>>(results));
  }
};

template <class F>
Handler on_floats() {
  return lanewise<float, float, float, float>([](float a, float b, float c, Mode mode) {
    const float result = F{}(a, b, c);
    return mode.saturate ? unit_clamped(result) : finished(result, Mode{});
  });
}

// With `saturate` a NaN wins, and with `relu` the magnitudes are compared.
template <bool Largest>
Handler extreme_of_three() {
  return lanewise<float, float, float, float>([](float a, float b, float c, Mode mode) {
    const int32_t kept = mode.relu ? INT32_MAX : -1;
    const auto given = [&](float value) {
      return std::bit_cast<float>(std::bit_cast<int32_t>(flushed(value, mode)) & kept);
    };
    const int32_t nan = mode.saturate ? where_nan(a) | where_nan(b) | where_nan(c) : 0;
    const float result = extreme<Largest>(extreme<Largest>(given(a), given(b)), given(c));
    return finished(std::bit_cast<float>(std::bit_cast<int32_t>(result) | nan), Mode{});
  });
}

}  // namespace

void decode_float_pairs(Decoder& decoder) {
  take_float_modifiers(decoder, Type::f32);
  decoder.linker().program().types.insert(Type::f32);
  const std::string_view opcode = decoder.opcode();
  Handler run = nullptr;
  if (opcode == "add") run = handler(OnFloatPairs<FloatSum>{});
  if (opcode == "sub") run = handler(OnFloatPairs<FloatDifference>{});
  if (opcode == "mul") run = handler(OnFloatPairs<FloatProduct>{});
  if (opcode == "fma") run = handler(OnFloatPairs<FusedFloatSum>{});
  const size_t last = opcode == "fma" ? 3 : 2;
  if (run == nullptr || decoder.mode.saturate || decoder.operand_count() != last + 1)
    decoder.reject();
  apply_rounding(
      decoder.emit(run, {decoder.destination(0, Type::b64), decoder.source(1, Type::b64),
                         decoder.source(2, Type::b64), decoder.source(last, Type::b64)}));
}

bool decode_mixed_precision(Decoder& decoder) {
  const int bfloat = decoder.take_one_of({"f16", "bf16"});
  if (bfloat < 0) return false;
  decoder.require(100);
  const auto widened = [&](size_t position) {
    return decoder.compute(
        bfloat == 1 ? lanewise<float, uint32_t>([](uint32_t a) { return widen_bfloat16(a); })
                    : lanewise<float, uint32_t>([](uint32_t a) { return widen_float16(a); }),
        {decoder.source(position, bfloat == 1 ? Type::bf16 : Type::f16)});
  };
  const std::string_view opcode = decoder.opcode();
  Handler run = nullptr;
  if (opcode == "add") run = on_floats<FloatSum>();
  if (opcode == "sub") run = on_floats<FloatDifference>();
  if (opcode == "fma") run = on_floats<FusedFloatSum>();
  if (run == nullptr || decoder.mode.flush) decoder.reject();
  const Slot last = decoder.source(opcode == "fma" ? 3 : 2, Type::f32);
  apply_rounding(decoder.emit(run, {decoder.destination(0, Type::f32), widened(1),
                                    opcode == "fma" ? widened(2) : last, last}));
  return true;
}

void decode_extreme_of_three(Decoder& decoder) {
  decoder.require(100);
  if (decoder.mode.saturate) decoder.reject();
  decoder.mode.saturate = decoder.take("NaN");
  decoder.mode.relu = decoder.take("abs");
  decoder.emit_plain(
      decoder.opcode() == "max" ? extreme_of_three<true>() : extreme_of_three<false>(), Type::f32,
      {Type::f32, Type::f32, Type::f32});
}

}  // namespace fusecheck::emulator
