#include "harness/emulator/register_file.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace fusecheck::emulator {
namespace {

using ptx::Operand;

// Where a register is used. It is `temporary` if it is written before any read, in one block.
struct Lifetime {
  size_t first = 0;
  size_t last = 0;
  size_t block = 0;
  bool seen = false;
  bool temporary = false;
};

template <class F>
void for_each_register(const Operand& operand, const F& visit) {
  if (operand.kind == Operand::Kind::reg) visit(operand.index);
  for (const Operand& item : operand.items) for_each_register(item, visit);
}

bool has_result(const ptx::Statement& statement) {
  constexpr std::array<std::string_view, 6> readers{"bar",       "brx",   "call",
                                                    "nanosleep", "wgmma", "tcgen05.dealloc"};
  const bool reduces = statement.opcode.starts_with("bar") &&
                       statement.opcode.find(".red") != std::string_view::npos;
  return statement.operands[0].kind != Operand::Kind::address &&
         (reduces || std::ranges::none_of(
                         readers, [&](auto name) { return statement.opcode.starts_with(name); }));
}

std::vector<Lifetime> find_lifetimes(const ptx::Body& body) {
  std::vector<Lifetime> lifetimes(body.registers.size());
  size_t block = 0;
  for (size_t at = 0; at < body.statements.size(); ++at) {
    const ptx::Statement& statement = body.statements[at];
    block += statement.labelled ? 1 : 0;
    const auto note = [&](const Operand& operand, bool written) {
      for_each_register(operand, [&](uint32_t index) {
        Lifetime& life = lifetimes[index];
        if (!life.seen) life = {at, at, block, true, written};
        life.last = at;
        life.temporary = life.temporary && life.block == block;
      });
    };
    for (const Operand& guard : statement.guard) note(guard, false);
    for (size_t i = statement.operands.size(); i-- > 0;) {
      note(statement.operands[i], i == 0 && statement.guard.empty() && has_result(statement));
    }
  }
  return lifetimes;
}

}  // namespace

// One pass in order, which is enough: a jump backwards can only bring more written registers.
std::vector<std::pair<uint32_t, size_t>> find_early_reads(const ptx::Body& body) {
  using Written = std::vector<bool>;
  const auto meet = [](std::optional<Written>& into, const Written& other) {
    if (!into) into = other;
    for (size_t i = 0; i < other.size(); ++i) (*into)[i] = (*into)[i] && other[i];
  };
  std::vector<std::pair<uint32_t, size_t>> early;
  Written reported(body.registers.size());
  std::map<size_t, std::optional<Written>> at_labels;
  std::optional<Written> written = reported;  // nothing where no path has come yet
  for (size_t at = 0; at < body.statements.size(); ++at) {
    const ptx::Statement& statement = body.statements[at];
    if (const auto jumped = at_labels.extract(at)) meet(written, *jumped.mapped());
    if (!written) continue;
    const auto read = [&](uint32_t index) {
      if (!(*written)[index] && !reported[index]) early.emplace_back(index, at);
      reported[index] = reported[index] || !(*written)[index];
    };
    for (const Operand& guard : statement.guard) for_each_register(guard, read);
    for (size_t i = statement.operands.size(); i-- > 0;) {
      const Operand& operand = statement.operands[i];
      if (operand.kind == Operand::Kind::label && operand.index > at)
        meet(at_labels[operand.index], *written);
      if (i > 0 || !has_result(statement)) {
        for_each_register(operand, read);
      } else if (statement.guard.empty()) {
        for_each_register(operand, [&](uint32_t index) { (*written)[index] = true; });
      }
    }
    const bool leaves = statement.opcode.starts_with("bra") ||
                        statement.opcode.starts_with("ret") || statement.opcode == "exit";
    if (leaves && statement.guard.empty()) written.reset();
  }
  return early;
}

RegisterFile::RegisterFile(Program& program) : program_(program) {
  literal(kAllLanes, Type::b32);  // slot 0, the guard of unguarded instructions
  carry_ = allocate(Type::b32);
}

Slot RegisterFile::allocate(Type type) {
  const auto slot = static_cast<Slot>(program_.registers.size());
  program_.registers.resize(slot + std::max(size_of(type) / 4, 1U) * kWarpSize);
  return slot;
}

std::vector<Slot> RegisterFile::assign(const ptx::Body& body) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(body);
  std::vector<std::vector<uint32_t>> born(body.statements.size());
  std::vector<std::vector<uint32_t>> dead(body.statements.size());
  std::vector<Slot> slots(body.registers.size());
  for (uint32_t index = 0; index < slots.size(); ++index) {
    if (lifetimes[index].temporary) {
      born[lifetimes[index].first].push_back(index);
      dead[lifetimes[index].last].push_back(index);
    } else {
      slots[index] = allocate(body.registers[index]);
    }
  }
  // Lanes may stand in different blocks, so only types that give each lane the same bits can share.
  std::array<std::vector<Slot>, 4> unused;
  const auto pool = [&](uint32_t index) -> std::vector<Slot>& {
    const Type type = body.registers[index];
    return unused[type == Type::pred ? 3 : size_of(type) / 8];
  };
  for (size_t at = 0; at < born.size(); ++at) {
    for (const uint32_t index : born[at]) {
      if (pool(index).empty()) pool(index).push_back(allocate(body.registers[index]));
      slots[index] = pool(index).back();
      pool(index).pop_back();
    }
    for (const uint32_t index : dead[at]) pool(index).push_back(slots[index]);
  }
  return slots;
}

Slot RegisterFile::literal(uint64_t bits, Type type) {
  const bool wide = size_of(type) == 8;
  if (type == Type::pred) bits = bits == 0 ? 0 : kAllLanes;
  if (!wide) bits &= 0xffffffff;
  const auto [place, added] = literals_.try_emplace({bits, wide});
  if (added) {
    place->second = allocate(type);
    for (uint32_t word = 0; word < (wide ? 2 * kWarpSize : kWarpSize); ++word) {
      program_.registers[place->second + word] =
          static_cast<uint32_t>(wide && word % 2 == 1 ? bits >> 32U : bits);
    }
  }
  return place->second;
}

Slot RegisterFile::special(Special which) {
  for (const auto& [known, slot] : program_.specials) {
    if (known == which) return slot;
  }
  return program_.specials.emplace_back(which, allocate(Type::u32)).second;
}

Slot RegisterFile::scratch(size_t number) {
  while (scratch_.size() <= number) scratch_.push_back(allocate(Type::b64));
  return scratch_[number];
}

}  // namespace fusecheck::emulator
