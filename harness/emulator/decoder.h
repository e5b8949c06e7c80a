// What an opcode's decoding function works with: one statement's modifiers and operands, and a way
// to emit the instructions that carry it out.
#pragma once

#include <initializer_list>
#include <span>

#include "harness/emulator/linker.h"

namespace fusecheck::emulator {

class Decoder {
 public:
  Decoder(Linker& linker, Frame& frame, const ptx::Statement& statement, int location);

  // A statement that cannot be decoded, or that has a modifier which nobody took, becomes an
  // instruction that faults as unsupported, so it matters only if it is executed.
  void decode();
  [[noreturn]] void reject() const;
  // For a form that only its operands tell from an older one.
  void require(int architecture);
  // Rejects the statement in a module of an older PTX than this, such as 91 for 9.1.
  void require_version(int version);

  std::string_view opcode() const { return opcode_; }
  bool take(std::string_view modifier);
  // The position in `modifiers` of the one that is present, or -1.
  int take_one_of(std::initializer_list<std::string_view> modifiers);
  // The same for the one that stands first in the statement.
  int take_first_of(std::initializer_list<std::string_view> modifiers);
  // Drops every modifier that starts with one of these.
  void ignore(std::initializer_list<std::string_view> prefixes);
  Type take_type();
  Space take_space();

  size_t operand_count() const { return statement_.operands.size(); }
  const ptx::Operand& operand(size_t position) const;
  // The items of a list, or the operand alone.
  std::span<const ptx::Operand> items(size_t position) const;

  Slot source(const ptx::Operand& operand, Type type);
  Slot source(size_t position, Type type) { return source(operand(position), type); }
  Slot destination(const ptx::Operand& operand, Type type);
  Slot destination(size_t position, Type type) { return destination(operand(position), type); }
  // The low and the high half of a register of 128 bits.
  std::array<Slot, 2> halves(size_t position);
  Slot literal(uint64_t bits, Type type) { return linker_.registers().literal(bits, type); }
  Slot scratch() { return linker_.registers().scratch(scratch_used_++); }

  struct Pointer {
    Slot base;  // 64 bits wide
    uint64_t offset;
  };
  // Reads `[base + offset]`, and corrects mode.space where a variable says better.
  Pointer pointer(size_t position);
  // The same as one register. Whatever follows the base in the brackets is left to the caller.
  Slot address(size_t position);
  // Appends to the program's long operands, and returns where they start.
  uint32_t add_long_operands(std::span<const Slot> slots);

  // Appends an instruction with the statement's guard and the current mode.
  Instruction& emit(Handler run, std::initializer_list<Slot> operands = {});
  // The usual case: operand 0 is the result, and all the others are sources.
  Instruction& emit_plain(Handler run, Type result, std::initializer_list<Type> sources);
  // Emits a step into a scratch register, which it returns.
  Slot compute(Handler run, std::initializer_list<Slot> sources);
  Instruction& emit_jump(const ptx::Operand& label);
  // A step that only the scheduler sees. It comes before any operand is read.
  void emit_flow(Flow flow) { emit(nullptr).flow = flow; }

  Linker& linker() { return linker_; }
  Frame& frame() { return frame_; }
  const ptx::Statement& statement() const { return statement_; }

  Mode mode;

 private:
  Address address_of(const ptx::Operand& operand);
  Slot address_value(const ptx::Operand& operand, Type type);
  Pointer pointer_from(const ptx::Operand& address);
  Slot special_register(const ptx::Operand& operand, Type type);
  void emit_statement();

  Linker& linker_;
  Frame& frame_;
  const ptx::Statement& statement_;
  Instruction prototype_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t scratch_used_ = 0;
  RegisterUse use_;
  std::vector<Instruction> widenings_;  // of narrow results that go to 64-bit registers
};

}  // namespace fusecheck::emulator
