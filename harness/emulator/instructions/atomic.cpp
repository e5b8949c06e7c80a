// atom and red, scalar and vector. Lanes take their turns in order.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/instructions/updates.h"

namespace fusecheck::emulator {
namespace {

// The long operands are the type, and then the result, b and c of each element.
template <class T>
void run_atomic(Warp& warp, const Instruction& instruction) {
  const Slot* slots = long_operands(warp, instruction);
  const auto type = static_cast<Type>(*slots++);
  Mode mode = instruction.mode;
  const UpdateFunction update = update_function(type, mode);
  const Access access = locate(warp, instruction, mode.count * size_of(type), true);
  const bool takes_turns =
      mode.polls && is_integer(type) && warp.block->grid->program.has_strong_moves;
  for (size_t element = 0; element < mode.count; ++element, slots += 3) {
    for_each_lane(warp.active, [&](uint32_t lane) {
      std::byte* place = host_pointer<std::byte>(access, lane) + element * size_of(type);
      const uint64_t old =
          update(place, words<T>(warp, slots[1])[lane], words<T>(warp, slots[2])[lane], mode);
      words<T>(warp, slots[0])[lane] = static_cast<T>(old);
      if (takes_turns && std::memcmp(place, &old, size_of(type)) != 0)
        announce::turn(warp, lane, old);
    });
  }
}

void decode_atomic(Decoder& decoder) {
  const bool returns = decoder.opcode() == "atom";
  if (decoder.take("async")) return decode_async_store(decoder);
  take_access_modifiers(decoder, true);
  decoder.mode.polls = returns;
  decoder.mode.signals = true;
  const Update update = take_update(decoder);
  decoder.mode.accumulates = update != Update::exch && update != Update::cas;
  decoder.mode.count = static_cast<uint8_t>(1 << (decoder.take_one_of({"v2", "v4", "v8"}) + 1));
  const Type type = decoder.take_type();
  if (update == Update::cas && size_of(type) == 4) decoder.linker().program().swaps_words = true;

  const size_t first = returns ? 1 : 0;
  const Decoder::Pointer pointer = decoder.pointer(first);
  const auto values = decoder.items(first + 1);
  if (update_function(type, decoder.mode) == nullptr || values.size() != decoder.mode.count ||
      values.size() * size_of(type) > 16 || (returns && decoder.items(0).size() != values.size()))
    decoder.reject();
  std::vector<Slot> slots{static_cast<Slot>(type)};
  for (size_t i = 0; i < values.size(); ++i) {
    const Slot b = decoder.source(values[i], type);
    const Slot c = update == Update::cas ? decoder.source(first + 2, type) : b;
    slots.insert(
        slots.end(),
        {returns ? decoder.destination(decoder.items(0)[i], type) : decoder.scratch(), b, c});
  }
  decoder.emit_flow(Flow::gate);
  Instruction& instruction = decoder.emit(
      for_word(type, []<class T>(T) -> Handler { return run_atomic<T>; }), {pointer.base});
  instruction.offset = pointer.offset;
  instruction.target = decoder.add_long_operands(slots);
}

}  // namespace

Opcodes atomic_opcodes() { return {{"atom", decode_atomic}, {"red", decode_atomic}}; }

}  // namespace fusecheck::emulator
