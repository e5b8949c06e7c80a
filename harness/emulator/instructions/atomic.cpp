// atom and red. Lanes take their turns in order.
#include <algorithm>

#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

enum class Update : uint8_t { add, min, max, bit_and, bit_or, bit_xor, exch, cas, inc, dec };

template <class T>
T update_integer(T old, T b, T c, Mode mode) {
  switch (static_cast<Update>(mode.variant)) {
    case Update::add: return static_cast<T>(to_word(old) + to_word(b));
    case Update::min: return std::min(old, b);
    case Update::max: return std::max(old, b);
    case Update::bit_and: return old & b;
    case Update::bit_or: return old | b;
    case Update::bit_xor: return old ^ b;
    case Update::exch: return b;
    case Update::cas: return old == b ? c : old;
    case Update::inc: return old >= b ? 0 : static_cast<T>(to_word(old) + 1);
    case Update::dec: return old == 0 || old > b ? b : static_cast<T>(to_word(old) - 1);
  }
  return old;
}

template <class T>
T add_float(T old, T b, T /*unused*/, Mode mode) {
  return finished(flushed(old, mode) + flushed(b, mode), mode);
}

template <class T>
T add_halves(T old, T b, T /*unused*/, Mode mode) {
  uint32_t sum = 0;
  for (uint32_t at = 0; at < 8 * sizeof(T); at += 16) {
    sum |= pack_half(unpack_half(old >> at, mode) + unpack_half(b >> at, mode), mode) << at;
  }
  return static_cast<T>(sum);
}

// Operands: address, result, b, c.
template <class T, T (*Combine)(T, T, T, Mode)>
void run_atomic(Warp& warp, const Instruction& instruction) {
  const Access access = locate(warp, instruction, sizeof(T), true);
  const auto& slots = instruction.operands;
  for_each_lane(warp.active, [&](uint32_t lane) {
    T& cell = *host_pointer<T>(access, lane);
    const T old = cell;
    cell = Combine(old, Lanes<T>(warp, slots[2])[lane], Lanes<T>(warp, slots[3])[lane],
                   instruction.mode);
    words<T>(warp, slots[1])[lane] = to_word(old);
  });
}

Handler choose(Decoder& decoder, Type type, Update update) {
  if (is_integer(type)) {
    return for_integer(decoder, type,
                       []<class T>(T) -> Handler { return run_atomic<T, update_integer<T>>; });
  }
  if (update != Update::add || type == Type::pred) decoder.reject();
  decoder.take("noftz");
  decoder.mode.bfloat = is_bfloat(type);
  decoder.mode.flush = type == Type::f32 && decoder.mode.space != Space::shared;
  if (type == Type::f32) return run_atomic<float, add_float<float>>;
  if (type == Type::f64) return run_atomic<double, add_float<double>>;
  return is_pair(type) ? run_atomic<uint32_t, add_halves<uint32_t>>
                       : run_atomic<uint16_t, add_halves<uint16_t>>;
}

void decode_atomic(Decoder& decoder) {
  const bool returns = decoder.opcode() == "atom";
  take_access_modifiers(decoder);
  decoder.mode.polls = returns;
  decoder.mode.atomic = decoder.mode.strong = true;
  const int position =
      decoder.take_one_of({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  if (position < 0) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(position);
  const auto update = static_cast<Update>(position);
  decoder.mode.signals = update == Update::exch || update == Update::cas;
  const Type type = decoder.take_type();

  if (update == Update::cas && size_of(type) == 4) decoder.linker().program().swaps_words = true;
  const size_t first = returns ? 1 : 0;
  const Decoder::Pointer pointer = decoder.pointer(first);
  const Handler run = choose(decoder, type, update);
  const Slot b = decoder.source(first + 1, type);
  const Slot c = update == Update::cas ? decoder.source(first + 2, type) : b;
  const Slot result = returns ? decoder.destination(0, type) : decoder.scratch();
  decoder.emit(run, {pointer.base, result, b, c}).offset = pointer.offset;
}

}  // namespace

Opcodes atomic_opcodes() { return {{"atom", decode_atomic}, {"red", decode_atomic}}; }

}  // namespace fusecheck::emulator
