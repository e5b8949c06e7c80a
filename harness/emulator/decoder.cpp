#include "harness/emulator/decoder.h"

#include <algorithm>

#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/architectures.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/module.h"

namespace fusecheck::emulator {
namespace {

using Kind = ptx::Operand::Kind;

void fail_unsupported(Warp& warp, const Instruction& instruction) {
  unsupported(warp.block->grid->program.notes[instruction.target]);
}

template <class T>
Handler add_offset() {
  return lanewise<T, T, T>([](T a, T b) { return a + b; });
}

Handler widen(bool with_sign) {
  return with_sign ? lanewise<int64_t, int32_t>([](int32_t a) { return a; })
                   : lanewise<uint64_t, uint32_t>([](uint32_t a) { return a; });
}

}  // namespace

Decoder::Decoder(Linker& linker, Frame& frame, const ptx::Statement& statement, int location)
    : linker_(linker), frame_(frame), statement_(statement) {
  prototype_.location = location;
  std::string_view rest = statement.opcode;
  for (size_t dot = rest.rfind('.'); dot != std::string_view::npos; dot = rest.rfind('.')) {
    modifiers_.insert(modifiers_.begin(), rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  opcode_ = rest;
}

void Decoder::emit_statement() {
  for (ptx::Operand guard : statement_.guard) {
    const bool negated = std::exchange(guard.negated, false);
    prototype_.guard = source(guard, Type::pred);
    prototype_.guard_flip = negated ? kAllLanes : 0;
  }
  const DecodeFunction decode_opcode = find_opcode(opcode_);
  if (decode_opcode == nullptr) reject();
  require_architecture(statement_.opcode, linker_.program().module->syntax());
  decode_opcode(*this);
  if (!modifiers_.empty()) reject();
  std::ranges::copy(widenings_, std::back_inserter(linker_.program().code));
}

void Decoder::decode() {
  Program& program = linker_.program();
  const size_t instructions = program.code.size();
  const size_t jumps = frame_.jumps.size();
  try {
    emit_statement();
    if (linker_.has_wgmma() && program.code.size() > instructions) {
      use_.moves = opcode_ == "mov" || opcode_ == "selp" || opcode_ == "prmt";
      use_.stores_locally = opcode_ == "st" && mode.space == Space::local;
      program.uses.resize(program.code.size());
      program.uses[instructions] = std::move(use_);
    }
  } catch (const Fault& fault) {
    program.code.resize(instructions);
    frame_.jumps.resize(jumps);
    emit(fail_unsupported).target = static_cast<uint32_t>(program.notes.size());
    program.notes.emplace_back(fault.what());
  }
}

void Decoder::reject() const {
  unsupported("the PTX instruction " + std::string(statement_.opcode));
}

void Decoder::require(int architecture) {
  require_architecture(statement_.opcode, linker_.program().module->syntax(), architecture);
}

void Decoder::require_version(int version) {
  if (linker_.program().module->syntax().version < version) reject();
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::take_one_of(std::initializer_list<std::string_view> modifiers) {
  const auto* found = std::ranges::find_if(modifiers, [&](auto name) { return take(name); });
  return found == modifiers.end() ? -1 : static_cast<int>(found - modifiers.begin());
}

int Decoder::take_first_of(std::initializer_list<std::string_view> modifiers) {
  const auto first = std::ranges::find_first_of(modifiers_, modifiers);
  if (first == modifiers_.end()) return -1;
  const auto position = static_cast<int>(std::ranges::find(modifiers, *first) - modifiers.begin());
  modifiers_.erase(first);
  return position;
}

void Decoder::ignore(std::initializer_list<std::string_view> prefixes) {
  std::erase_if(modifiers_, [&](std::string_view modifier) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return modifier.starts_with(prefix); });
  });
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = type_named(modifier); type && take(modifier)) {
      linker_.program().types.insert(*type);
      return *type;
    }
  }
  reject();
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto space = space_named(modifier); space && take(modifier)) return *space;
  }
  return Space::generic;
}

const ptx::Operand& Decoder::operand(size_t position) const {
  if (position >= operand_count()) reject();
  return statement_.operands[position];
}

std::span<const ptx::Operand> Decoder::items(size_t position) const {
  const ptx::Operand& whole = operand(position);
  if (whole.kind != Kind::list) return {&whole, 1};
  if (whole.items.empty()) reject();
  return whole.items;
}

Address Decoder::address_of(const ptx::Operand& operand) {
  Address address = operand.kind == Kind::variable ? frame_.variables[operand.index]
                                                   : linker_.module_variable(operand.name);
  address.value += operand.bits;
  return address;
}

Slot Decoder::address_value(const ptx::Operand& operand, Type type) {
  const Address address = address_of(operand);
  if (address.space != Space::shared) return literal(address.value, type);
  const bool wide = size_of(type) == 8;
  const Slot base = wide ? address.base.wide : address.base.narrow;
  if (address.value == 0) return base;
  return compute(wide ? add_offset<uint64_t>() : add_offset<uint32_t>(),
                 {base, literal(address.value, type)});
}

Slot Decoder::special_register(const ptx::Operand& operand, Type type) {
  if (operand.name == "%clock" || operand.name == "%clock64" || operand.name == "%globaltimer" ||
      operand.name == "%globaltimer_lo") {
    const Slot ticks = compute(
        [](Warp& warp, const Instruction& instruction) {
          std::fill_n(words<uint64_t>(warp, instruction.operands[0]), kWarpSize,
                      warp.block->grid->executed += 1);
        },
        {});
    if (size_of(type) == 8) return ticks;
    return compute(lanewise<uint32_t, uint64_t>([](uint64_t a) { return a; }), {ticks});
  }
  if (operand.name == "%reserved_smem_offset_1" && size_of(type) == 4)
    return linker_.reserved_shared().narrow;
  const std::optional<Special> special = special_named(operand.name);
  if (!special || size_of(type) == 8)
    unsupported("the special register " + std::string(operand.name));
  return linker_.registers().special(*special);
}

Slot Decoder::source(const ptx::Operand& operand, Type type) {
  switch (operand.kind) {
    case Kind::integer:
    case Kind::float32:
    case Kind::float64: return literal(literal_bits(operand, type), type);
    case Kind::symbol:
      if (operand.name == "WARP_SZ") return literal(kWarpSize, type);
      if (operand.name.starts_with('%')) return special_register(operand, type);
      [[fallthrough]];
    case Kind::variable: return address_value(operand, type);
    case Kind::reg: break;
    case Kind::list:
      if (operand.items.size() == 1) return source(operand.items[0], type);
      [[fallthrough]];
    default: reject();
  }
  const Slot slot = frame_.registers[operand.index];
  const bool wide = size_of(frame_.body.registers[operand.index]) == 8;
  if (linker_.has_wgmma()) use_.reads.push_back(slot);
  if (operand.bits != 0 || (size_of(type) == 8 && !wide)) reject();
  if (operand.negated) return compute(lanewise<bool, bool>([](bool a) { return !a; }), {slot});
  if (size_of(type) == 8 || !wide) return slot;
  return compute(lanewise<uint32_t, uint64_t>([](uint64_t a) { return a; }), {slot});
}

Slot Decoder::destination(const ptx::Operand& operand, Type type) {
  if (operand.name == "_") return scratch();
  if (operand.kind == Kind::list && operand.items.size() == 1) {
    return destination(operand.items[0], type);
  }
  if (operand.kind != Kind::reg) reject();
  const Slot slot = frame_.registers[operand.index];
  const bool wide = size_of(frame_.body.registers[operand.index]) == 8;
  if (linker_.has_wgmma()) use_.writes.push_back(slot);
  if (wide == (size_of(type) == 8)) return slot;
  if (!wide) reject();
  Instruction& widening = widenings_.emplace_back(prototype_);
  widening.run = widen(is_signed(type));
  widening.operands = {slot, scratch()};
  return widening.operands[1];
}

std::array<Slot, 2> Decoder::halves(size_t position) {
  const ptx::Operand& whole = operand(position);
  if (whole.kind != Kind::reg || frame_.body.registers[whole.index] != Type::b128) reject();
  return {frame_.registers[whole.index], frame_.registers[whole.index] + 2 * kWarpSize};
}

Decoder::Pointer Decoder::pointer(size_t position) {
  if (operand(position).items.size() != 1) reject();
  return pointer_from(operand(position));
}

Slot Decoder::address(size_t position) {
  const auto [base, offset] = pointer_from(operand(position));
  return offset == 0 ? base : compute(add_offset<uint64_t>(), {base, literal(offset, Type::u64)});
}

uint32_t Decoder::add_long_operands(std::span<const Slot> slots) {
  std::vector<Slot>& all = linker_.program().long_operands;
  all.insert(all.end(), slots.begin(), slots.end());
  return static_cast<uint32_t>(all.size() - slots.size());
}

Decoder::Pointer Decoder::pointer_from(const ptx::Operand& address) {
  if (address.kind != Kind::address) reject();
  const ptx::Operand& base = address.items[0];
  if (base.kind == Kind::variable || base.kind == Kind::symbol) {
    const Address variable = address_of(base);
    mode.space = variable.space;
    return {variable.space == Space::shared ? variable.base.wide : literal(0, Type::u64),
            variable.value + address.bits};
  }
  // A device function's parameters live in local memory.
  if (mode.space == Space::param && !frame_.function->is_kernel) mode.space = Space::local;
  if (base.kind != Kind::reg || size_of(frame_.body.registers[base.index]) == 8) {
    return {source(base, Type::u64), address.bits};
  }
  // A 32-bit address wraps before it is used.
  const Handler add = lanewise<uint64_t, uint32_t, uint32_t>(
      [](uint32_t a, uint32_t b) -> uint32_t { return a + b; });
  return {compute(add, {source(base, Type::u32), literal(address.bits, Type::u32)}), 0};
}

Instruction& Decoder::emit(Handler run, std::initializer_list<Slot> operands) {
  Instruction& instruction = linker_.program().code.emplace_back(prototype_);
  instruction.run = run;
  instruction.mode = mode;
  std::ranges::copy(operands, instruction.operands.begin());
  return instruction;
}

Instruction& Decoder::emit_plain(Handler run, Type result, std::initializer_list<Type> sources) {
  if (operand_count() != sources.size() + 1) reject();
  decltype(Instruction::operands) slots{destination(0, result)};
  for (size_t i = 0; i < sources.size(); ++i) slots[i + 1] = source(i + 1, sources.begin()[i]);
  Instruction& instruction = emit(run);
  instruction.operands = slots;
  return instruction;
}

Slot Decoder::compute(Handler run, std::initializer_list<Slot> sources) {
  Instruction& instruction = emit(run, {scratch()});
  std::ranges::copy(sources, instruction.operands.begin() + 1);
  return instruction.operands[0];
}

Instruction& Decoder::emit_jump(const ptx::Operand& label) {
  if (label.kind != Kind::label) reject();
  frame_.jumps.push_back(static_cast<uint32_t>(linker_.program().code.size()));
  Instruction& jump = emit(nullptr);
  jump.flow = Flow::jump;
  jump.target = label.index;
  return jump;
}

}  // namespace fusecheck::emulator
