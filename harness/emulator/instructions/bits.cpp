// Logic, shifts and bit fields.
#include <algorithm>
#include <functional>

#include "harness/emulator/instructions/integers.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

using U32 = uint32_t;

template <class Operation>
void decode_logic(Decoder& decoder) {
  const Type type = decoder.take_type();
  Handler run = for_word(type, []<class T>(T) { return lanewise<T, T, T>(Operation{}); });
  if (type == Type::pred) {
    run = [](Warp& warp, const Instruction& instruction) {
      const auto& slots = instruction.operands;
      write_predicate(warp, slots[0],
                      Operation{}(warp.registers[slots[1]], warp.registers[slots[2]]));
    };
  }
  decoder.emit_plain(run, type, {type, type});
}

void decode_not(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_plain(
      type == Type::pred
          ? lanewise<bool, bool>(std::logical_not<>{})
          : for_word(type, []<class T>(T) { return lanewise<T, T>(std::bit_not<>{}); }),
      type, {type});
}

void decode_cnot(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto make = []<class T>(T) { return lanewise<T, T>([](T a) { return a == 0 ? 1 : 0; }); };
  decoder.emit_plain(for_integer(decoder, type, make), type, {type});
}

void decode_lop3(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = lanewise<U32, U32, U32, U32, U32>([](U32 a, U32 b, U32 c, U32 table) {
    U32 result = 0;
    for (U32 row = 0; row < 8; ++row) {
      const U32 term =
          ((row & 4U) != 0 ? a : ~a) & ((row & 2U) != 0 ? b : ~b) & ((row & 1U) != 0 ? c : ~c);
      result |= term & (0 - ((table >> row) & 1U));
    }
    return result;
  });
  decoder.emit_plain(run, type, {type, type, type, type});
}

void decode_shl(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto make = []<class T>(T) {
    return lanewise<T, T, U32>([](T a, U32 by) { return by < kBits<T> ? a << by : T{0}; });
  };
  decoder.emit_plain(for_word(type, make), type, {type, Type::u32});
}

void decode_shr(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto make = []<class T>(T) {
    return lanewise<T, T, U32>([](T a, U32 by) {
      const T shifted = static_cast<T>(a >> std::min(by, kBits<T> - 1));
      return std::is_signed_v<T> || by < kBits<T> ? shifted : T{0};
    });
  };
  decoder.emit_plain(for_integer(decoder, type, make), type, {type, Type::u32});
}

void decode_shf(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.mode.variant = static_cast<uint8_t>(decoder.take_one_of({"l", "r"}));
  decoder.mode.saturate = decoder.take_one_of({"wrap", "clamp"}) == 1;
  const Handler run = lanewise<U32, U32, U32, U32>([](U32 low, U32 high, U32 by, Mode mode) {
    const uint64_t both = (uint64_t{high} << 32U) | low;
    by = mode.saturate ? std::min(by, 32U) : by & 31U;
    return mode.variant == 0 ? (both << by) >> 32U : both >> by;
  });
  decoder.emit_plain(run, type, {type, type, type});
}

template <class T>
Handler counter(std::string_view opcode) {
  if (opcode == "popc") return lane_by_lane<U32, T>([](T a) { return std::popcount(a); });
  return lane_by_lane<U32, T>([](T a) { return std::countl_zero(a); });
}

void decode_count(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_plain(for_word(type, [&]<class T>(T) { return counter<T>(decoder.opcode()); }),
                     Type::u32, {type});
}

void decode_bfind(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.mode.variant = decoder.take("shiftamt") ? 1 : 0;
  const auto make = []<class T>(T) {
    return lane_by_lane<U32, T>([](T a, Mode mode) {
      const auto bits = static_cast<std::make_unsigned_t<T>>(std::cmp_less(a, 0) ? ~a : a);
      if (bits == 0) return 0xffffffffU;
      const auto above = static_cast<U32>(std::countl_zero(bits));
      return mode.variant == 1 ? above : kBits<T> - 1 - above;
    });
  };
  decoder.emit_plain(for_integer(decoder, type, make), Type::u32, {type});
}

void decode_brev(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto make = []<class T>(T) {
    return lane_by_lane<T, T>([](T a) {
      T result = 0;
      for (U32 bit = 0; bit < kBits<T>; ++bit) result = (result << 1U) | ((a >> bit) & 1U);
      return result;
    });
  };
  decoder.emit_plain(for_word(type, make), type, {type});
}

uint64_t low_bits(U32 count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

void decode_bfe(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (type == Type::u32) {  // Triton's swizzles use it, so it must vectorise
    const auto extract = [](U32 a, U32 start, U32 length) {
      const U32 kept = length >= 32 ? ~0U : (1U << (length & 31U)) - 1;
      return (a >> (start & 31U)) & kept & -static_cast<U32>(start < 32);
    };
    decoder.emit_plain(lanewise<U32, U32, uint8_t, uint8_t>(extract), type, {type, type, type});
    return;
  }
  const auto make = []<class T>(T) {
    return lane_by_lane<T, T, uint8_t, uint8_t>([](T a, U32 start, U32 length) {
      if (length == 0) return uint64_t{0};
      const auto bits = static_cast<uint64_t>(to_word(a));
      const U32 inside = std::min(length, kBits<T> - std::min(start, kBits<T>));
      const uint64_t field = inside == 0 ? 0 : (bits >> start) & low_bits(inside);
      const bool negative =
          std::is_signed_v<T> && ((bits >> std::min(start + length - 1, kBits<T> - 1)) & 1U) != 0;
      return negative ? field | ~low_bits(inside) : field;
    });
  };
  decoder.emit_plain(for_integer(decoder, type, make), type, {type, Type::u32, Type::u32});
}

void decode_bfi(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto make = []<class T>(T) {
    return lane_by_lane<T, T, T, uint8_t, uint8_t>([](T field, T base, U32 start, U32 length) {
      if (start >= kBits<T>) return base;
      const auto mask = static_cast<T>(low_bits(length) << start);
      return static_cast<T>((base & ~mask) | ((field << start) & mask));
    });
  };
  decoder.emit_plain(for_word(type, make), type, {type, type, Type::u32, Type::u32});
}

// Each field of four bits picks a byte. The named modes choose among four such words.
Slot byte_selectors(Decoder& decoder) {
  static constexpr std::array<uint64_t, 6> kModes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                                  0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                                  0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  const int mode = decoder.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  if (mode < 0) return decoder.source(3, Type::b32);
  return decoder.compute(
      lanewise<U32, uint64_t, U32>([](uint64_t table, U32 row) { return table >> (row % 4 * 16); }),
      {decoder.literal(kModes[mode], Type::b64), decoder.source(3, Type::b32)});
}

void decode_prmt(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = lanewise<U32, U32, U32, U32>([](U32 low, U32 high, U32 selectors) {
    U32 result = 0;
    for (U32 place = 0; place < 4; ++place) {
      const U32 selector = selectors >> (4 * place);
      const U32 byte = (((selector & 4U) != 0 ? high : low) >> (8 * (selector & 3U))) & 0xffU;
      result |= ((selector & 8U) != 0 ? (byte >> 7U) * 0xff : byte) << (8 * place);
    }
    return result;
  });
  decoder.emit(run, {decoder.destination(0, type), decoder.source(1, type), decoder.source(2, type),
                     byte_selectors(decoder)});
}

void decode_bmsk(Decoder& decoder) {
  decoder.mode.saturate = decoder.take_one_of({"wrap", "clamp"}) == 1;
  const Handler run = lane_by_lane<U32, U32, U32>([](U32 start, U32 length, Mode mode) {
    if (!mode.saturate) return low_bits(length % 32) << start % 32;
    return start >= 32 ? 0 : low_bits(length) << start;
  });
  decoder.emit_plain(run, decoder.take_type(), {Type::u32, Type::u32});
}

void decode_szext(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.mode.saturate = decoder.take_one_of({"wrap", "clamp"}) == 1;
  decoder.mode.variant = is_signed(type) ? 1 : 0;
  const Handler run = lane_by_lane<U32, U32, U32>([](U32 a, U32 length, Mode mode) {
    length = mode.saturate ? std::min(length, 32U) : length % 32;
    const bool negative = mode.variant == 1 && length > 0 && (a >> (length - 1) & 1U) != 0;
    return negative ? a | ~low_bits(length) : a & low_bits(length);
  });
  decoder.emit_plain(run, type, {type, Type::u32});
}

// dp4a, and dp2a, whose first operand has two halves and meets two of the second's bytes.
void decode_dot_product(Decoder& decoder) {
  const bool a_signed = is_signed(decoder.take_type());
  const bool b_signed = is_signed(decoder.take_type());
  decoder.mode.variant =
      (a_signed ? 1 : 0) + (b_signed ? 2 : 0) + (decoder.take_one_of({"lo", "hi"}) == 1 ? 4 : 0);
  decoder.mode.count = decoder.opcode() == "dp4a" ? 4 : 2;
  const Handler run = lane_by_lane<U32, U32, U32, U32>([](U32 a, U32 b, U32 sum, Mode mode) {
    const auto field = [](U32 x, U32 bits, U32 index, bool with_sign) {
      const U32 top = x << (32 - bits * (index + 1));
      return with_sign ? static_cast<U32>(static_cast<int32_t>(top) >> (32 - bits))
                       : top >> (32 - bits);
    };
    for (U32 i = 0; i < mode.count; ++i) {
      sum += field(a, 32 / mode.count, i, (mode.variant & 1U) != 0) *
             field(b, 8, i + mode.variant / 4 * 2, (mode.variant & 2U) != 0);
    }
    return sum;
  });
  decoder.emit_plain(run, Type::u32, {Type::u32, Type::u32, Type::u32});
}

}  // namespace

Opcodes bit_opcodes() {
  return {{"and", decode_logic<std::bit_and<>>},
          {"or", decode_logic<std::bit_or<>>},
          {"xor", decode_logic<std::bit_xor<>>},
          {"not", decode_not},
          {"cnot", decode_cnot},
          {"lop3", decode_lop3},
          {"shl", decode_shl},
          {"shr", decode_shr},
          {"shf", decode_shf},
          {"popc", decode_count},
          {"clz", decode_count},
          {"bfind", decode_bfind},
          {"brev", decode_brev},
          {"bfe", decode_bfe},
          {"bfi", decode_bfi},
          {"prmt", decode_prmt},
          {"bmsk", decode_bmsk},
          {"szext", decode_szext},
          {"dp2a", decode_dot_product},
          {"dp4a", decode_dot_product}};
}

}  // namespace fusecheck::emulator
