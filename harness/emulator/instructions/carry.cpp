// Extended-precision arithmetic through the carry flag: add.cc, addc, sub.cc, subc, mad.cc, madc.
#include "harness/emulator/instructions/integers.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

// Operands: result, a, b, carry in, carry out.
template <class T>
void add_with_carry(Warp& warp, const Instruction& instruction) {
  const auto& slots = instruction.operands;
  const bool subtracts = instruction.mode.variant == 1;
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Uint128 a = Lanes<T>(warp, slots[1])[lane];
    const Uint128 b =
        Uint128{Lanes<T>(warp, slots[2])[lane]} + Lanes<uint32_t>(warp, slots[3])[lane];
    const Uint128 sum = subtracts ? a - b : a + b;
    words<T>(warp, slots[0])[lane] = static_cast<T>(sum);
    words<uint32_t>(warp, slots[4])[lane] = static_cast<uint32_t>(sum >> kBits<T>) & 1U;
  });
}

}  // namespace

void decode_with_carry(Decoder& decoder, Type type, bool carry_out) {
  const std::string_view operation = decoder.opcode().substr(0, 3);
  if (size_of(type) < 4 || (operation != "add" && operation != "sub" && operation != "mad")) {
    decoder.reject();
  }
  Slot a = decoder.source(1, type);
  Slot b = decoder.source(2, type);
  if (operation == "mad") {
    decoder.mode.variant = static_cast<uint8_t>(decoder.take_one_of({"lo", "hi"}));
    const Handler multiply = for_integer(decoder, type, []<class T>(T) {
      return lane_by_lane<T, T, T>([](T x, T y, Mode mode) {
        return mode.variant == 1 ? to_word(high_product(x, y)) : to_word(x) * to_word(y);
      });
    });
    a = decoder.compute(multiply, {a, b});
    b = decoder.source(3, type);
  }
  decoder.mode.variant = operation == "sub" ? 1 : 0;
  const Slot flag = decoder.linker().registers().carry();
  decoder.emit(for_word(type, []<class T>(T) -> Handler { return add_with_carry<T>; }),
               {decoder.destination(0, type), a, b,
                decoder.opcode().ends_with('c') ? flag : decoder.literal(0, Type::u32),
                carry_out ? flag : decoder.scratch()});
}

Opcodes carry_opcodes() {
  const DecodeFunction decode = [](Decoder& decoder) {
    const Type type = decoder.take_type();
    decode_with_carry(decoder, type, decoder.take("cc"));
  };
  return {{"addc", decode}, {"subc", decode}, {"madc", decode}};
}

}  // namespace fusecheck::emulator
