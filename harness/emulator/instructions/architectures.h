// Which architecture an instruction needs.
#pragma once

#include "harness/emulator/ptx/syntax.h"

namespace fusecheck::emulator {

// Throws an `unsupported` Fault for one that ptxas refuses for the module's target. `opcode` has
// its modifiers.
void require_architecture(std::string_view opcode, const ptx::Module& module);
// The same for a form that only its operands tell from an older one.
void require_architecture(std::string_view opcode, const ptx::Module& module, int architecture);

// Ends a message about code for this architecture with the --gpu to use, if there is one.
std::string advice_for(int architecture);

}  // namespace fusecheck::emulator
