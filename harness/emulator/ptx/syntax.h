// PTX as it is written: modules, functions, statements and operands. Views point into the text.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/emulator/ptx/types.h"

namespace fusecheck::emulator::ptx {

struct Operand {
  enum class Kind : uint8_t {
    reg,       // `index` into Body::registers
    variable,  // `index` into Body::variables
    label,     // `index` into Body::statements
    symbol,    // anything else with a `name`: module variables, functions, special registers
    integer,
    float32,
    float64,
    address,  // [items[0] + bits]
    list,     // {a, b}, (a, b) or a|b
  };
  Kind kind = Kind::integer;
  bool negated = false;
  uint32_t index = 0;
  uint64_t bits = 0;  // a literal, or the offset from a name
  std::string_view name;
  std::vector<Operand> items;
};

struct Variable {
  std::string_view name;
  Space space = Space::global;
  Type type = Type::b8;
  uint64_t bytes = 0;  // zero for dynamic shared memory
  uint64_t alignment = 1;
  std::vector<Operand> initial;
};

struct Statement {
  std::string_view opcode;     // with its modifiers
  std::vector<Operand> guard;  // none or one
  std::vector<Operand> operands;
  int location = -1;  // into Body::locations
  bool labelled = false;
};

struct Location {
  uint64_t file = 0;
  uint64_t line = 0;
  int inlined_at = -1;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  uint64_t max_threads = 1024;
  bool bounds_threads = false;        // ptxas then keeps to the registers that so many can have
  uint32_t least_blocks = 1;          // for a multiprocessor
  uint32_t max_registers = 0;         // if it says
  std::array<uint32_t, 3> cluster{};  // that it requires, or zeros
  size_t body = 0;                    // position in the text; zero for a declaration
};

struct Body {
  std::vector<Type> registers;
  std::vector<Variable> variables;  // the function's results and parameters come first
  std::vector<Statement> statements;
  std::vector<Location> locations;
  std::map<std::string_view, std::vector<Operand>> branch_tables;
};

struct Module {
  std::string_view text;
  int version = 0;       // 88 for PTX 8.8
  int architecture = 0;  // 90 for sm_90
  // "a" as in sm_90a, which no other architecture runs, or "f" as in sm_100f, which its family
  // does.
  std::string suffix;
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::map<uint64_t, std::string_view> files;
};

// Both throw an `unsupported` Fault that gives the line. Bodies are parsed only when launched.
Module parse_module(std::string_view text);
Body parse_body(const Module& module, const Function& function);

}  // namespace fusecheck::emulator::ptx
