// The parts of PTX's grammar that modules and function bodies share.
#pragma once

#include "harness/emulator/ptx/lexer.h"
#include "harness/emulator/ptx/syntax.h"

namespace fusecheck::emulator::ptx {

bool starts_variable(std::string_view token);
// From the state space to the end of the initialiser.
Variable parse_variable(Lexer& lexer);
// Every name comes back as a symbol.
Operand parse_operand(Lexer& lexer, int depth = 0);

}  // namespace fusecheck::emulator::ptx
