#include "harness/emulator/tcgen05/uses_of_loads.h"

#include "harness/emulator/events.h"

namespace fusecheck::emulator {
namespace {

bool names_any(const ptx::Operand& operand, const std::vector<bool>& registers) {
  if (operand.kind == ptx::Operand::Kind::reg) return registers[operand.index];
  return std::ranges::any_of(operand.items,
                             [&](const ptx::Operand& item) { return names_any(item, registers); });
}

void add_registers(const ptx::Operand& operand, std::vector<bool>& registers) {
  if (operand.kind == ptx::Operand::Kind::reg) registers[operand.index] = true;
  for (const ptx::Operand& item : operand.items) add_registers(item, registers);
}

}  // namespace

UsesOfLoads::UsesOfLoads(const ptx::Body& body) {
  for (uint32_t at = 0; at < body.statements.size(); ++at) {
    const ptx::Statement& statement = body.statements[at];
    if (statement.opcode.starts_with("tcgen05.ld") && !statement.operands.empty()) follow(body, at);
  }
}

// A branch may pass a use by, so each later stretch of straight code has a first use of its own.
// ptxas may remove a move, which therefore only passes the value on.
void UsesOfLoads::follow(const ptx::Body& body, uint32_t load) {
  std::vector<bool> loaded(body.registers.size());
  add_registers(body.statements[load].operands[0], loaded);
  bool has_branched = false;
  bool is_used = false;
  for (size_t at = load + 1; at < body.statements.size(); ++at) {
    const ptx::Statement& statement = body.statements[at];
    if (statement.labelled || body.statements[at - 1].opcode.starts_with("br")) {
      has_branched = true;
      is_used = false;
    }
    const auto& operands = statement.operands;
    const bool reads = !operands.empty() &&
                       std::any_of(operands.begin() + 1, operands.end(),
                                   [&](const ptx::Operand& one) { return names_any(one, loaded); });
    if (reads && statement.opcode.starts_with("mov.")) {
      add_registers(operands[0], loaded);
    } else if (reads && !std::exchange(is_used, true)) {
      loads_.emplace(&statement, load);
    }
    if (!has_branched && (is_used || statement.opcode.starts_with("tcgen05.wait::ld"))) return;
  }
}

void UsesOfLoads::emit_before(const ptx::Statement& statement, int location,
                              Program& program) const {
  const auto [first, end] = loads_.equal_range(&statement);
  for (auto entry = first; entry != end; ++entry) {
    const Handler run = [](Warp& warp, const Instruction& instruction) {
      announce::use_of_load(warp, instruction.target);
    };
    program.code.push_back({.run = run, .target = entry->second, .location = location});
  }
}

}  // namespace fusecheck::emulator
