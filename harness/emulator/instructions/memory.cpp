// Loads and stores, scalar and vector, in every state space.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

// Later blocks mostly read on where this one ends, and the processor prefetches only within a page.
constexpr size_t kBytesAhead = 4096;
constexpr uint32_t kWidestAccess = 16;  // bytes of one lane

// Calls `move` with the number of elements as a constant, so that its loops become vectors.
template <class F>
void with_count(uint32_t count, F move) {
  if (count == 1) return move(std::integral_constant<uint32_t, 1>{});
  if (count == 2) return move(std::integral_constant<uint32_t, 2>{});
  move(std::integral_constant<uint32_t, 4>{});
}

// Whether a register holds the same value in all active lanes.
template <class T>
bool is_uniform(Warp& warp, Slot slot) {
  const Word<T>* values = words<T>(warp, slot);
  const Mask active = warp.active;
  const Word<T> first = values[std::countr_zero(active)];
  Word<T> differences = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    differences |= (values[lane] ^ first) & (0 - static_cast<Word<T>>(has_lane(active, lane)));
  return differences == 0;
}

template <class T>
struct Load {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const uint32_t count = instruction.mode.count;
    const Access access = locate(warp, instruction, count * sizeof(T), false);
    if (access.is_whole_and_contiguous()) {
      return with_count(count, [&](auto step) {
        const T* __restrict from = host_pointer<T>(access, 0);
        for (size_t byte = 0; byte < kWarpSize * step * sizeof(T); byte += kCacheLine)
          __builtin_prefetch(host_pointer<std::byte>(access, 0) + kBytesAhead + byte);
        std::array<Values<T>, step> values;
        for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
          for (uint32_t i = 0; i < step; ++i) values[i][lane] = to_word(from[lane * step + i]);
        }
        for (uint32_t i = 0; i < step; ++i)
          std::ranges::copy(values[i], words<T>(warp, instruction.operands[i + 1]));
      });
    }
    for (uint32_t element = 0; element < count; ++element) {
      Word<T>* destination = words<T>(warp, instruction.operands[element + 1]);
      for_each_lane(warp.active, [&](uint32_t lane) {
        destination[lane] = to_word(host_pointer<T>(access, lane)[element]);
      });
    }
  }
};

template <class T>
void fill_with_parameter(Warp& warp, const Instruction& instruction, uint64_t address) {
  for (uint32_t element = 0; element < instruction.mode.count; ++element) {
    T value;
    std::memcpy(&value, &warp.block->grid->parameters[address + element * sizeof(T)], sizeof(T));
    Values<T> values;
    values.fill(to_word(value));
    write_lanes<T>(warp, instruction.operands[element + 1], values);
  }
}

// Kernel parameters are nearly always read at one address for the whole warp.
template <class T>
struct LoadParameter {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const Grid& grid = *warp.block->grid;
    const Lanes<uint64_t> base(warp, instruction.operands[0]);
    const uint64_t address = base[std::countr_zero(warp.active)] + instruction.offset;
    if (!is_uniform<uint64_t>(warp, instruction.operands[0]) ||
        !grid.program.parameters.holds(address, address, instruction.mode.count * sizeof(T))) {
      Load<T>{}(warp, instruction);
      return;
    }
    fill_with_parameter<T>(warp, instruction, address);
  }
};

// The same where the statement names the parameter, and stays inside it.
template <class T>
struct LoadNamedParameter {
  void operator()(Warp& warp, const Instruction& instruction) const {
    fill_with_parameter<T>(warp, instruction, instruction.offset);
  }
};

template <class T>
struct Store {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const uint32_t count = instruction.mode.count;
    Access access = resolve(warp, instruction, count * sizeof(T), true);
    access.uniform = access.lowest != 0 && access.lowest == access.highest && count == 1 &&
                     is_uniform<T>(warp, instruction.operands[1]);
    announce::access(warp, instruction, access);
    if (access.is_whole_and_contiguous()) {
      return with_count(count, [&](auto step) {
        T* __restrict to = host_pointer<T>(access, 0);
        std::array<Values<T>, step> values;
        for (uint32_t i = 0; i < step; ++i)
          std::copy_n(words<T>(warp, instruction.operands[i + 1]), kWarpSize, values[i].begin());
        for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
          for (uint32_t i = 0; i < step; ++i) to[lane * step + i] = static_cast<T>(values[i][lane]);
        }
      });
    }
    for (uint32_t element = 0; element < count; ++element) {
      const Lanes<T> source(warp, instruction.operands[element + 1]);
      for_each_lane(access.lanes,
                    [&](uint32_t lane) { host_pointer<T>(access, lane)[element] = source[lane]; });
    }
  }
};

template <template <class> class Operation>
Handler for_element(Type type) {
  switch (size_of(type)) {
    case 1: return is_signed(type) ? handler(Operation<int8_t>{}) : handler(Operation<uint8_t>{});
    case 2: return is_signed(type) ? handler(Operation<int16_t>{}) : handler(Operation<uint16_t>{});
    case 4: return handler(Operation<uint32_t>{});
    default: return handler(Operation<uint64_t>{});
  }
}

// The registers that a load or a store names, and the type of each.
std::pair<std::vector<Slot>, Type> take_values(Decoder& decoder, bool stores) {
  const size_t position = stores ? 1 : 0;
  if (decoder.take("b128")) {
    const std::array<Slot, 2> halves = decoder.halves(position);
    return {{halves.begin(), halves.end()}, Type::b64};
  }
  const size_t count = size_t{1} << (decoder.take_one_of({"v2", "v4", "v8"}) + 1);
  const Type type = decoder.take_type();
  if (decoder.items(position).size() != count || type == Type::pred ||
      (count == 8 && size_of(type) != 4))
    decoder.reject();
  std::vector<Slot> slots;
  for (const ptx::Operand& value : decoder.items(position))
    slots.push_back(stores ? decoder.source(value, type) : decoder.destination(value, type));
  return {slots, type};
}

void emit_access(Decoder& decoder, bool stores, Decoder::Pointer pointer,
                 std::span<const Slot> values, Type type) {
  const size_t count = values.size();
  decoder.mode.count = static_cast<uint8_t>(count);
  decltype(Instruction::operands) slots{pointer.base};
  std::ranges::copy(values, slots.begin() + 1);
  Handler run = stores ? for_element<Store>(type) : for_element<Load>(type);
  if (!stores && decoder.mode.space == Space::param) {
    const bool is_named = pointer.base == decoder.literal(0, Type::u64) &&
                          decoder.linker().program().parameters.holds(
                              pointer.offset, pointer.offset, count * size_of(type));
    run = is_named ? for_element<LoadNamedParameter>(type) : for_element<LoadParameter>(type);
  }
  if (decoder.mode.strong) {
    decoder.linker().program().has_strong_moves = true;
    decoder.emit_flow(Flow::gate);
  }
  Instruction& instruction = decoder.emit(run);
  instruction.operands = slots;
  instruction.offset = pointer.offset;
}

// Operands: address, size.
void clear_in_bulk(Warp& warp, const Instruction& instruction) {
  constexpr uint32_t step = 8;
  for_each_lane(warp.active, [&](uint32_t lane) {
    const uint64_t address = words<uint64_t>(warp, instruction.operands[0])[lane];
    const uint32_t bytes = warp.registers[instruction.operands[1] + lane];
    if (bytes % step != 0)
      throw Fault(FaultKind::misaligned, "st.bulk clears a size that is no multiple of 8");
    for (uint32_t at = 0; at < bytes; at += step) {
      Access access{.space = instruction.mode.space,
                    .bytes = step,
                    .alignment = step,
                    .writes = true,
                    .lanes = kLaneBits[lane]};
      access.addresses[lane] = address + at;
      translate(warp, access);
      announce::access(warp, instruction, access);
      *host_pointer<uint64_t>(access, lane) = 0;
    }
  });
}

void decode_access(Decoder& decoder) {
  const bool stores = decoder.opcode() == "st";
  if (decoder.take("async")) return decode_async_store(decoder);
  take_access_modifiers(decoder, stores);
  if (stores && decoder.take("bulk")) {
    decoder.emit(clear_in_bulk, {decoder.address(0), decoder.source(1, Type::u32)});
    return;
  }
  Decoder::Pointer pointer = decoder.pointer(stores ? 0 : 1);
  const auto [values, type] = take_values(decoder, stores);
  if (values.size() * size_of(type) <= kWidestAccess)
    return emit_access(decoder, stores, pointer, values, type);
  // Blackwell's 32 bytes are checked as one, and then moved in two halves.
  decoder.require(100);
  pointer.base =
      decoder.compute(lanewise<uint64_t, uint64_t>([](uint64_t a) { return a; }), {pointer.base});
  decoder.mode.variant = stores ? 1 : 0;
  const Handler check = [](Warp& warp, const Instruction& instruction) {
    resolve(warp, instruction, 2 * kWidestAccess, instruction.mode.variant == 1);
  };
  decoder.emit(check, {pointer.base}).offset = pointer.offset;
  const size_t half = values.size() / 2;
  emit_access(decoder, stores, pointer, std::span(values).first(half), type);
  pointer.offset += kWidestAccess;
  emit_access(decoder, stores, pointer, std::span(values).last(half), type);
}

void decode_no_effect(Decoder& decoder) { decoder.ignore({""}); }

}  // namespace

Opcodes memory_opcodes() {
  return {{"ld", decode_access},
          {"ldu", decode_access},
          {"st", decode_access},
          {"prefetch", decode_no_effect},
          {"prefetchu", decode_no_effect},
          {"createpolicy", decode_no_effect},
          {"applypriority", decode_no_effect}};
}

}  // namespace fusecheck::emulator
