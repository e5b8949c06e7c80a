// Branches, calls, returns and traps.
#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

using Kind = ptx::Operand::Kind;

void decode_bra(Decoder& decoder) {
  decoder.take("uni");
  decoder.emit_jump(decoder.operand(0));
}

// A jump through a table becomes one guarded jump for each entry.
void decode_brx(Decoder& decoder) {
  decoder.ignore({"idx", "uni"});
  const auto& tables = decoder.frame().body.branch_tables;
  const auto table = tables.find(decoder.operand(1).name);
  if (table == tables.end()) decoder.reject();
  const Slot index = decoder.source(0, Type::u32);
  const Slot chosen = decoder.scratch();
  const Handler choose = [](Warp& warp, const Instruction& instruction) {
    Mask lanes = 0;
    for_each_lane(warp.active, [&](uint32_t lane) {
      if (warp.registers[instruction.operands[1] + lane] == instruction.offset) lanes |= 1U << lane;
    });
    write_predicate(warp, instruction.operands[0], lanes);
  };
  for (size_t entry = 0; entry < table->second.size(); ++entry) {
    // Lanes that the statement's own guard excludes must not see a stale choice.
    Instruction& clear = decoder.emit(lanewise<bool, bool>([](bool) { return false; }), {chosen});
    clear.guard = clear.guard_flip = 0;
    decoder.emit(choose, {chosen, index}).offset = entry;
    Instruction& jump = decoder.emit_jump(table->second[entry]);
    jump.guard = chosen;
    jump.guard_flip = 0;
  }
}

std::string first_thread(const Warp& warp) {
  return describe_thread(warp, std::countr_zero(warp.active));
}

void decode_library_call(Decoder& decoder, std::string_view name) {
  if (name == "__assertfail") {
    decoder.emit([](Warp& warp, const Instruction&) {
      throw Fault(FaultKind::trap, first_thread(warp) + " fails an assert");
    });
  } else if (name == "vprintf") {
    decode_print(decoder);
  } else {
    unsupported("a call to " + demangle(name) + ", which is recursive or has no body");
  }
}

void decode_call(Decoder& decoder) {
  decoder.take("uni");
  const ptx::Operand& name = decoder.operand(decoder.operand(0).kind == Kind::list ? 1 : 0);
  if (name.kind != Kind::symbol) unsupported("a call through a function pointer");
  const Frame* callee = decoder.linker().callee(name.name);
  if (callee == nullptr) {
    decode_library_call(decoder, name.name);
    return;
  }
  const size_t after = decoder.linker().program().code.size() + 2;
  decoder.emit(lanewise<uint32_t, uint32_t>([](uint32_t pc) { return pc; }),
               {callee->return_pc, decoder.literal(after, Type::u32)});
  Instruction& jump = decoder.emit(nullptr);
  jump.flow = Flow::jump;
  jump.target = callee->entry;
}

void decode_return(Decoder& decoder) {
  decoder.take("uni");
  const bool exits = decoder.opcode() == "exit" || decoder.frame().function->is_kernel;
  decoder.emit(nullptr, {decoder.frame().return_pc}).flow = exits ? Flow::exit : Flow::indirect;
}

void decode_trap(Decoder& decoder) {
  decoder.emit([](Warp& warp, const Instruction&) {
    throw Fault(FaultKind::trap, first_thread(warp) + " executes a trap");
  });
}

void decode_nanosleep(Decoder& decoder) {
  decoder.take_type();
  decoder.emit([](Warp& warp, const Instruction&) { warp.polled = true; });
}

}  // namespace

Opcodes control_opcodes() {
  return {{"bra", decode_bra},     {"brx", decode_brx},
          {"call", decode_call},   {"ret", decode_return},
          {"exit", decode_return}, {"trap", decode_trap},
          {"brkpt", decode_trap},  {"nanosleep", decode_nanosleep}};
}

}  // namespace fusecheck::emulator
