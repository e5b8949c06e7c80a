// Which architecture an instruction needs.
#pragma once

#include "harness/emulator/ptx/syntax.h"

namespace fusecheck::emulator {

// Throws an `unsupported` Fault for one that ptxas refuses for the module's target. `opcode` has
// its modifiers.
void require_architecture(std::string_view opcode, const ptx::Module& module);

}  // namespace fusecheck::emulator
