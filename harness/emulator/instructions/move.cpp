// mov, with its packing and unpacking forms, and the conversions between address spaces.
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

Handler copy(Type type) {
  if (type == Type::pred) return lanewise<bool, bool>([](bool a) { return a; });
  return for_word(type, []<class T>(T) { return lanewise<T, T>([](T a) { return a; }); });
}

uint32_t part_bits(Decoder& decoder, Type type, size_t parts) {
  if ((parts != 2 && parts != 4) || size_of(type) < parts) decoder.reject();
  return static_cast<uint32_t>(8 * size_t{size_of(type)} / parts);
}

void decode_pack(Decoder& decoder, Type type) {
  const auto parts = decoder.items(1);
  const uint32_t bits = part_bits(decoder, type, parts.size());
  decoder.mode.variant = static_cast<uint8_t>(bits);
  const Handler shift_in = for_word(type, []<class T>(T) {
    return lanewise<T, T, uint32_t>([](T high, uint32_t low, Mode mode) {
      return (high << mode.variant) | (low & ((T{1} << mode.variant) - 1));
    });
  });
  Slot value = decoder.literal(0, type);
  for (size_t i = parts.size(); i-- > 1;) {
    value = decoder.compute(shift_in, {value, decoder.source(parts[i], Type::b32)});
  }
  decoder.emit(shift_in,
               {decoder.destination(0, type), value, decoder.source(parts[0], Type::b32)});
}

void decode_unpack(Decoder& decoder, Type type) {
  const auto parts = decoder.items(0);
  const uint32_t bits = part_bits(decoder, type, parts.size());
  const Slot value = decoder.source(1, type);
  const Handler shift_out = for_word(type, []<class T>(T) {
    return lanewise<uint32_t, T>([](T whole, Mode mode) { return whole >> mode.variant; });
  });
  for (size_t i = 0; i < parts.size(); ++i) {
    decoder.mode.variant = static_cast<uint8_t>(i * bits);
    decoder.emit(shift_out, {decoder.destination(parts[i], Type::b32), value});
  }
}

void decode_long_move(Decoder& decoder) {
  const auto halves_of = [&](size_t position) -> std::array<Slot, 2> {
    const auto parts = decoder.items(position);
    if (parts.size() != 2) return decoder.halves(position);
    if (position == 1)
      return {decoder.source(parts[0], Type::b64), decoder.source(parts[1], Type::b64)};
    return {decoder.destination(parts[0], Type::b64), decoder.destination(parts[1], Type::b64)};
  };
  const std::array<Slot, 2> to = halves_of(0);
  const std::array<Slot, 2> from = halves_of(1);
  for (size_t half = 0; half < 2; ++half) decoder.emit(copy(Type::b64), {to[half], from[half]});
}

void decode_mov(Decoder& decoder) {
  if (decoder.take("b128")) return decode_long_move(decoder);
  const Type type = decoder.take_type();
  if (decoder.items(0).size() > 1) {
    decode_unpack(decoder, type);
  } else if (decoder.items(1).size() > 1) {
    decode_pack(decoder, type);
  } else {
    decoder.emit_plain(copy(type), type, {type});
  }
}

void decode_cvta(Decoder& decoder) {
  const bool to_space = decoder.take("to");
  const uint64_t window = window_of(decoder.take_space());
  const Type type = decoder.take_type();
  if (size_of(type) != 8) decoder.reject();
  decoder.emit(lanewise<uint64_t, uint64_t, uint64_t>([](uint64_t a, uint64_t b) { return a + b; }),
               {decoder.destination(0, type), decoder.source(1, type),
                decoder.literal(to_space ? 0 - window : window, type)});
}

void is_own_shared(Warp& warp, const Instruction& instruction) {
  const Lanes<uint64_t> addresses(warp, instruction.operands[1]);
  Values<bool> own;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    own[lane] = (addresses[lane] - kSharedWindow) / kRankBytes == warp.block->rank ? 1 : 0;
  write_lanes<bool>(warp, instruction.operands[0], own);
}

void decode_isspacep(Decoder& decoder) {
  const Space space = decoder.take_space();
  if (space == Space::constant) decoder.reject();
  const Handler in_window = lanewise<bool, uint64_t, uint64_t>(
      [](uint64_t address, uint64_t window) { return address - window < kSharedWindow; });
  decoder.emit(space == Space::shared ? is_own_shared : in_window,
               {decoder.destination(0, Type::pred), decoder.source(1, Type::u64),
                decoder.literal(window_of(space), Type::u64)});
}

void decode_mapa(Decoder& decoder) {
  decoder.take_space();
  const Type type = decoder.take_type();
  const Handler run = for_word(type, []<class T>(T) {
    return lanewise<T, T, uint32_t>([](T address, uint32_t rank) {
      return (address & ~T{0xffU << kRankShift}) | rank << kRankShift;
    });
  });
  decoder.emit_plain(run, type, {type, Type::u32});
}

void decode_getctarank(Decoder& decoder) {
  decoder.take_space();
  const Type type = decoder.take_type();
  const Handler run = for_word(type, []<class T>(T) {
    return lanewise<uint32_t, T>([](T address) { return address >> kRankShift & 0xffU; });
  });
  decoder.emit_plain(run, Type::u32, {type});
}

}  // namespace

Opcodes move_opcodes() {
  return {{"mov", decode_mov},
          {"cvta", decode_cvta},
          {"isspacep", decode_isspacep},
          {"mapa", decode_mapa},
          {"getctarank", decode_getctarank}};
}

}  // namespace fusecheck::emulator
