// Finds where a function first uses what a tcgen05.ld has loaded. That load is done by then.
#pragma once

#include <map>

#include "harness/emulator/program.h"

namespace fusecheck::emulator {

class UsesOfLoads {
 public:
  explicit UsesOfLoads(const ptx::Body& body);

  // Appends a step that announces the use, for each load that the statement is the first to use.
  void emit_before(const ptx::Statement& statement, int location, Program& program) const;

 private:
  void follow(const ptx::Body& body, uint32_t load);

  std::multimap<const ptx::Statement*, uint32_t> loads_;  // each by the number of its statement
};

}  // namespace fusecheck::emulator
