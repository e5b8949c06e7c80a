#include "harness/emulator/ptx/equivalence.h"

#include <algorithm>
#include <span>

namespace fusecheck::emulator::ptx {
namespace {

using Statements = std::span<const Statement>;

bool is_same_register(const Operand& a, const Operand& b) {
  return a.kind == Operand::Kind::reg && b.kind == a.kind && a.index == b.index;
}

bool has_literal(const Statement& statement, std::string_view opcode, uint64_t bits) {
  return statement.opcode == opcode && statement.operands.size() == 3 &&
         statement.operands[2].kind == Operand::Kind::integer && statement.operands[2].bits == bits;
}

// Whether these do nothing but find a quotient or a remainder, with a division of this width.
bool only_divide(Statements statements, std::string_view width) {
  bool divides = false;
  for (const Statement& statement : statements) {
    const std::string_view name = statement.opcode.substr(0, statement.opcode.find('.'));
    if (name == "div" || name == "rem") {
      divides = statement.opcode.ends_with(width);
    } else if (name != "cvt" && name != "mul" && name != "sub") {
      return false;
    }
  }
  return divides;
}

// nvcc divides in 32 bits where the high halves of both operands are zero. It writes:
//   and.b64 high, either, 0xffffffff00000000;  setp.eq.s64 p, high, 0;  @p bra narrow;
//   the division in 64 bits;  bra.uni end;  narrow: the same in 32 bits;  end:
bool is_division_shortcut(Statements all, uint32_t at) {
  if (at < 2 || all[at].opcode != "bra" || all[at].guard[0].negated) return false;
  const Statement& mask = all[at - 2];
  const Statement& test = all[at - 1];
  if (!has_literal(mask, "and.b64", 0xffffffff00000000) || !has_literal(test, "setp.eq.s64", 0) ||
      !is_same_register(mask.operands[0], test.operands[1]) ||
      !is_same_register(test.operands[0], all[at].guard[0]))
    return false;
  const uint32_t narrow = all[at].operands[0].index;
  if (narrow < at + 2 || narrow > all.size()) return false;
  const Statement& leave = all[narrow - 1];
  if (leave.opcode != "bra.uni" || !leave.guard.empty() || leave.operands.empty()) return false;
  const uint32_t end = leave.operands[0].index;
  return end > narrow && end <= all.size() &&
         only_divide(all.subspan(at + 1, narrow - at - 2), "64") &&
         only_divide(all.subspan(narrow, end - narrow), "32");
}

}  // namespace

std::string why_equivalent(const Body& body, const FaultSite& site) {
  if (site.plant == Plant::predicate && is_division_shortcut(body.statements, site.statement))
    return "the branch is the compiler's shortcut to a 32-bit division";
  // PTX clamps a shift's amount, and an arithmetic shift by 63 or more leaves only the sign.
  const Statement& statement = body.statements[site.statement];
  if (site.plant == Plant::constant && site.other == 2 &&
      (has_literal(statement, "shr.s64", 63) || has_literal(statement, "shr.s32", 31)))
    return "either shift leaves only the sign";
  return "";
}

}  // namespace fusecheck::emulator::ptx
