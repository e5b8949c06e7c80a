#include "harness/emulator/ptx/faults.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <set>

namespace fusecheck::emulator::ptx {
namespace {

using Kind = Operand::Kind;

bool is_one_of(const Statement& statement, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(
      starts, [&](std::string_view start) { return statement.opcode.starts_with(start); });
}

bool is_product(const Statement& statement) {
  return is_one_of(statement, {"mul.lo.", "mul.wide.", "mad.lo.", "mad.wide."});
}

bool is_float_arithmetic(const Statement& statement) {
  return statement.opcode.ends_with(".f32") &&
         is_one_of(statement, {"add.", "sub.", "mul.", "fma.", "div."});
}

// The comparison that differs from this one only where both sides are equal. Empty if there is
// none.
std::string_view other_bound(std::string_view opcode) {
  static const std::map<std::string, std::string, std::less<>> others = [] {
    std::map<std::string, std::string, std::less<>> all;
    for (const std::string type : {".s32", ".u32", ".s64", ".u64"}) {
      for (const auto& [strict, loose] :
           {std::pair("setp.lt", "setp.le"), {"setp.gt", "setp.ge"}}) {
        all[strict + type] = loose + type;
        all[loose + type] = strict + type;
      }
    }
    return all;
  }();
  const auto other = others.find(opcode);
  return other == others.end() ? std::string_view() : other->second;
}

float as_float(const Operand& literal) {
  return std::bit_cast<float>(static_cast<uint32_t>(literal.bits));
}

bool is_constant(const Statement& statement, const Operand& operand) {
  if (operand.kind == Kind::float32)
    return is_float_arithmetic(statement) && std::isfinite(as_float(operand));
  return operand.kind == Kind::integer &&
         is_one_of(statement, {"add.s", "shl.", "shr.", "mul.lo.", "mul.wide."});
}

bool is_register(const Operand& operand, const std::set<uint32_t>& among) {
  return operand.kind == Kind::reg && among.contains(operand.index);
}

// A stride, as far as PTX tells, is an integer parameter that is a factor of a product.
std::vector<uint32_t> stride_loads(const Body& body) {
  std::set<uint32_t> factors;
  for (const Statement& statement : body.statements) {
    for (size_t i = 1; is_product(statement) && i < std::min<size_t>(statement.operands.size(), 3);
         ++i) {
      if (statement.operands[i].kind == Kind::reg) factors.insert(statement.operands[i].index);
    }
  }
  std::vector<uint32_t> loads;
  for (uint32_t at = 0; at < body.statements.size(); ++at) {
    const Statement& load = body.statements[at];
    if (is_one_of(load, {"ld.param."}) && load.operands.size() == 2 &&
        is_register(load.operands[0], factors) && load.operands[1].items.size() == 1)
      loads.push_back(at);
  }
  return loads;
}

// Each is swapped with the next among the parameters, as a slip of the pen would have it.
void add_strides(const Body& body, std::vector<uint32_t> loads, std::vector<FaultSite>& sites) {
  const auto place = [&](uint32_t at) {
    const Operand& address = body.statements[at].operands[1];
    return std::tuple(address.items[0].kind, address.items[0].index,
                      static_cast<int64_t>(address.bits));
  };
  std::ranges::stable_sort(loads, {}, place);
  for (const uint32_t load : loads) {
    const auto next = std::ranges::upper_bound(loads, place(load), {}, place);
    if (next == loads.end() || body.statements[*next].opcode != body.statements[load].opcode)
      continue;
    // A register that holds the parameters' address may not be set yet where the other load stands.
    const Operand& ours = body.statements[load].operands[1].items[0];
    const Operand& theirs = body.statements[*next].operands[1].items[0];
    if (ours.kind == theirs.kind && (ours.kind == Kind::variable || ours.index == theirs.index))
      sites.push_back({Plant::stride, load, *next});
  }
}

Operand integer(uint64_t value) { return {.kind = Kind::integer, .bits = value}; }

// Puts `opcode result, result, literals…` after a statement.
void follow(Body& body, uint32_t at, std::string_view opcode,
            std::initializer_list<Operand> literals) {
  const auto move_labels = [&](std::vector<Operand>& operands) {
    for (Operand& operand : operands)
      operand.index += operand.kind == Kind::label && operand.index > at ? 1 : 0;
  };
  for (Statement& statement : body.statements) move_labels(statement.operands);
  for (auto& [name, table] : body.branch_tables) move_labels(table);
  const Statement& before = body.statements[at];
  Statement added{opcode, before.guard, {before.operands[0], before.operands[0]}, before.location};
  added.operands.insert(added.operands.end(), literals);
  body.statements.insert(body.statements.begin() + at + 1, std::move(added));
}

void drop(Statement& statement, uint32_t at) {
  statement.opcode = "bra";
  statement.guard.clear();
  statement.operands = {{.kind = Kind::label, .index = at + 1}};
}

std::string change_constant(Operand& literal) {
  if (literal.kind == Kind::integer) return std::to_string(static_cast<int64_t>(literal.bits++));
  const float value = as_float(literal);
  literal.bits = std::bit_cast<uint32_t>(value == 0 ? 1 : 2 * value);
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

std::vector<FaultSite> find_fault_sites(const Body& body) {
  std::vector<FaultSite> sites;
  const std::vector<uint32_t> loads = stride_loads(body);
  add_strides(body, loads, sites);
  std::set<uint32_t> strides;
  for (const uint32_t load : loads) strides.insert(body.statements[load].operands[0].index);

  for (uint32_t at = 0; at < body.statements.size(); ++at) {
    const Statement& statement = body.statements[at];
    const std::vector<Operand>& operands = statement.operands;
    const auto add_if = [&](bool fits, Plant plant, uint32_t other = 0) {
      if (fits) sites.push_back({plant, at, other});
    };
    const bool skips = is_one_of(statement, {"bra"}) && !operands.empty() && operands[0].index > at;
    add_if(!other_bound(statement.opcode).empty(), Plant::bound);
    add_if(is_one_of(statement, {"bar.sync", "barrier.sync", "bar.warp.sync"}), Plant::barrier);
    add_if(!statement.guard.empty() &&
               (skips || is_one_of(statement, {"ld.", "st.", "atom.", "red."})),
           Plant::predicate);
    if (operands.size() < 3 || operands[0].kind != Kind::reg) continue;
    add_if(is_product(statement) && size_of(body.registers[operands[0].index]) == 8 &&
               (is_register(operands[1], strides) || is_register(operands[2], strides)),
           Plant::offset);
    add_if(is_float_arithmetic(statement), Plant::precision);
    for (uint32_t i = 1; i < operands.size(); ++i)
      add_if(is_constant(statement, operands[i]), Plant::constant, i);
  }
  return sites;
}

std::string plant_fault(Body& body, const FaultSite& site) {
  Statement& statement = body.statements[site.statement];
  std::string words(statement.opcode);
  switch (site.plant) {
    case Plant::bound: statement.opcode = other_bound(statement.opcode); break;
    case Plant::barrier: drop(statement, site.statement); break;
    case Plant::predicate:
      if (words.starts_with("bra")) drop(statement, site.statement);
      statement.guard.clear();
      break;
    case Plant::stride:
      std::swap(statement.operands[1], body.statements[site.other].operands[1]);
      break;
    case Plant::offset: follow(body, site.statement, "bfe.s64", {integer(0), integer(32)}); break;
    case Plant::constant:
      words += " with " + change_constant(statement.operands[site.other]);
      break;
    case Plant::precision:
      follow(body, site.statement, "and.b32", {integer(0xffff0000)});
      break;  // bfloat16's bits
  }
  return words;
}

}  // namespace fusecheck::emulator::ptx
