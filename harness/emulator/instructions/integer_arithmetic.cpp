// Integer add, multiply, divide and their kin.
#include <algorithm>
#include <limits>

#include "harness/emulator/instructions/integers.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

Handler add(Type type) {
  return for_word(type,
                  []<class T>(T) { return lanewise<T, T, T>([](T a, T b) { return a + b; }); });
}

int32_t saturated(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

void decode_add(Decoder& decoder, Type type) {
  const bool subtracts = decoder.opcode() == "sub";
  Handler run = add(type);
  if (type == Type::s32 && decoder.take("sat")) {
    decoder.mode.variant = subtracts ? 1 : 0;
    run = lane_by_lane<int32_t, int32_t, int32_t>([](int64_t a, int64_t b, Mode mode) {
      return saturated(mode.variant == 1 ? a - b : a + b);
    });
  } else if (subtracts) {
    run = for_word(type,
                   []<class T>(T) { return lanewise<T, T, T>([](T a, T b) { return a - b; }); });
  }
  decoder.emit_plain(run, type, {type, type});
}

// Sets `result` to the product's type.
Handler multiply(Decoder& decoder, Type type, Type& result) {
  const int part = decoder.take_one_of({"lo", "hi", "wide"});
  if (decoder.opcode().ends_with("24")) {
    decoder.mode.variant = part == 1 ? 16 : 0;
    if (size_of(type) != 4 || part == 2) decoder.reject();
    const auto product = []<class T>(T a, T b, Mode mode) {
      const auto low24 = [](T x) { return static_cast<T>(static_cast<uint32_t>(x) << 8U) >> 8; };
      return (int64_t{low24(a)} * low24(b)) >> mode.variant;
    };
    return is_signed(type) ? lane_by_lane<int32_t, int32_t, int32_t>(product)
                           : lane_by_lane<uint32_t, uint32_t, uint32_t>(product);
  }
  if (part == 0) {
    return for_word(type,
                    []<class T>(T) { return lanewise<T, T, T>([](T a, T b) { return a * b; }); });
  }
  if (part == 1) {
    return for_integer(decoder, type, []<class T>(T) {
      return lanewise<T, T, T>([](T a, T b) { return high_product(a, b); });
    });
  }
  if (part != 2 || size_of(type) == 8) decoder.reject();
  result = size_of(type) == 4 ? Type::b64 : Type::b32;
  return for_integer(decoder, type, []<class T>(T) {
    using Product = std::conditional_t<sizeof(T) == 8, T, Wider<T>>;
    return lanewise<Product, T, T>([](T a, T b) { return static_cast<Wider<T>>(a) * b; });
  });
}

void decode_multiply(Decoder& decoder, Type type) {
  Type result = type;
  const Handler run = multiply(decoder, type, result);
  if (decoder.opcode().starts_with("mul")) {
    decoder.emit_plain(run, result, {type, type});
    return;
  }
  const Slot product = decoder.compute(run, {decoder.source(1, type), decoder.source(2, type)});
  const Handler saturating = lane_by_lane<int32_t, int32_t, int32_t>(
      [](int64_t a, int64_t b) { return saturated(a + b); });
  decoder.emit(type == Type::s32 && decoder.take("sat") ? saturating : add(result),
               {decoder.destination(0, result), product, decoder.source(3, result)});
}

// Division by zero is unspecified in PTX, and gives all ones on hardware.
template <class T>
T divide(T a, T b, bool remainder) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
    return remainder ? 0 : static_cast<T>(0 - static_cast<uint64_t>(a));
  }
  return remainder ? a % b : a / b;
}

template <class T>
Handler binary(std::string_view opcode) {
  if (opcode == "min") return lanewise<T, T, T>([](T a, T b) { return std::min(a, b); });
  if (opcode == "max") return lanewise<T, T, T>([](T a, T b) { return std::max(a, b); });
  if (opcode == "div") return lane_by_lane<T, T, T>([](T a, T b) { return divide(a, b, false); });
  return lane_by_lane<T, T, T>([](T a, T b) { return divide(a, b, true); });
}

template <class T>
Handler unary(std::string_view opcode) {
  if (opcode == "neg") return lanewise<T, T>([](T a) { return 0 - to_word(a); });
  return lanewise<T, T>([](T a) { return std::cmp_less(a, 0) ? 0 - to_word(a) : to_word(a); });
}

// The variant is add, min or max.
template <class T>
Handler on_pairs() {
  return lanewise<uint32_t, uint32_t, uint32_t>([](uint32_t a, uint32_t b, Mode mode) {
    const auto half = [&](uint32_t shift) {
      const int32_t x = static_cast<T>(a >> shift);
      const int32_t y = static_cast<T>(b >> shift);
      const int32_t extreme = mode.variant == 1 ? std::min(x, y) : std::max(x, y);
      const int32_t result = mode.variant == 0 ? x + y : extreme;
      return (static_cast<uint32_t>(mode.relu ? std::max(result, 0) : result) & 0xffffU) << shift;
    };
    return half(0) | half(16);
  });
}

}  // namespace

void decode_integer_pairs(Decoder& decoder, bool with_sign) {
  constexpr std::array<std::string_view, 3> opcodes{"add", "min", "max"};
  const auto* opcode = std::ranges::find(opcodes, decoder.opcode());
  if (opcode == opcodes.end()) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(opcode - opcodes.begin());
  decoder.mode.relu = decoder.take("relu");
  decoder.emit_plain(with_sign ? on_pairs<int16_t>() : on_pairs<uint16_t>(), Type::b32,
                     {Type::b32, Type::b32});
}

void decode_integer_arithmetic(Decoder& decoder, Type type) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "add" || opcode == "sub") {
    decode_add(decoder, type);
  } else if (opcode.starts_with("mul") || opcode.starts_with("mad")) {
    decode_multiply(decoder, type);
  } else if (opcode == "min" || opcode == "max" || opcode == "div" || opcode == "rem") {
    const Handler run = for_integer(decoder, type, [&]<class T>(T) { return binary<T>(opcode); });
    const Slot result = decoder.emit_plain(run, type, {type, type}).operands[0];
    if (type == Type::s32 && decoder.take("relu"))
      decoder.emit(binary<int32_t>("max"), {result, result, decoder.literal(0, type)});
  } else if (opcode == "neg" || opcode == "abs") {
    decoder.emit_plain(for_integer(decoder, type, [&]<class T>(T) { return unary<T>(opcode); }),
                       type, {type});
  } else if (opcode == "sad") {
    const Handler run = for_integer(decoder, type, []<class T>(T) {
      return lane_by_lane<T, T, T, T>([](T a, T b, T c) {
        return to_word(c) + to_word(std::max(a, b)) - to_word(std::min(a, b));
      });
    });
    decoder.emit_plain(run, type, {type, type, type});
  } else {
    decoder.reject();
  }
}

}  // namespace fusecheck::emulator
