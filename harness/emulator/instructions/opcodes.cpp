#include "harness/emulator/instructions/opcodes.h"

#include <unordered_map>

namespace fusecheck::emulator {
namespace {

void decode_arithmetic(Decoder& decoder) {
  if (const int pair = decoder.take_one_of({"u16x2", "s16x2"}); pair >= 0)
    return decode_integer_pairs(decoder, pair == 1);
  if (decoder.take("f32x2")) return decode_float_pairs(decoder);
  const Type type = decoder.take_type();
  if (!is_integer(type)) {
    decode_float_arithmetic(decoder, type);
  } else if (decoder.take("cc")) {
    decode_with_carry(decoder, type, true);
  } else {
    decode_integer_arithmetic(decoder, type);
  }
}

Opcodes arithmetic_opcodes() {
  Opcodes opcodes;
  for (const char* name : {"add",   "sub", "mul", "mad", "fma",   "div",   "rem",     "abs",
                           "neg",   "min", "max", "sad", "mul24", "mad24", "rcp",     "sqrt",
                           "rsqrt", "sin", "cos", "lg2", "ex2",   "tanh",  "copysign"}) {
    opcodes.push_back({name, decode_arithmetic});
  }
  return opcodes;
}

}  // namespace

DecodeFunction find_opcode(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, DecodeFunction> all;
    for (const auto family :
         {arithmetic_opcodes, carry_opcodes, bit_opcodes, comparison_opcodes, conversion_opcodes,
          move_opcodes, memory_opcodes, atomic_opcodes, collective_opcodes, control_opcodes,
          matrix_opcodes, wmma_opcodes, async_copy_opcodes, fence_opcodes, mbarrier_opcodes,
          tensor_map_opcodes, wgmma_opcodes, tcgen05_opcodes, launch_control_opcodes}) {
      for (const Opcode& opcode : family()) all[opcode.name] = opcode.decode;
    }
    return all;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace fusecheck::emulator
