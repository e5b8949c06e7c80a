// Lays out a program's register file: PTX registers, literals, special registers and scratch.
#pragma once

#include <map>

#include "harness/emulator/program.h"

namespace fusecheck::emulator {

class RegisterFile {
 public:
  explicit RegisterFile(Program& program);

  Slot allocate(Type type);
  // A slot for each of a body's registers. Those that live within one basic block share slots,
  // which keeps the file in cache: compilers write thousands of single-use registers.
  std::vector<Slot> assign(const ptx::Body& body);
  Slot literal(uint64_t bits, Type type);
  Slot special(Special which);
  // Holds any type, for the steps of one PTX statement.
  Slot scratch(size_t number);
  // The carry flag of extended-precision arithmetic.
  Slot carry() const { return carry_; }

 private:
  Program& program_;
  std::map<std::pair<uint64_t, bool>, Slot> literals_;
  std::vector<Slot> scratch_;
  Slot carry_ = 0;
};

// Each register that some path reads before any write to it, with the first statement that reads
// it.
std::vector<std::pair<uint32_t, size_t>> find_early_reads(const ptx::Body& body);

}  // namespace fusecheck::emulator
