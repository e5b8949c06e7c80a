// Places a kernel's shared variables.
#pragma once

#include <span>

#include "harness/emulator/program.h"

namespace fusecheck::emulator {

// The name of a variable that stands for the memory before all the others.
constexpr std::string_view kReservedShared = "reserved shared memory";

// Each variable is as aligned as ptxas would leave it, which packs them in the order of their
// declarations. Gaps keep an overrun out of the next one. `variables` belong to the program's
// shared addresses.
void lay_out_shared(Program& program, std::span<const ptx::Variable> variables);

}  // namespace fusecheck::emulator
