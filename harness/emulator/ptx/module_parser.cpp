// Reads a module's top level, and notes where each function's body starts.
#include <charconv>

#include "harness/emulator/ptx/declarations.h"

namespace fusecheck::emulator::ptx {
namespace {

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    parameters.push_back(parse_variable(lexer));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

Function parse_function(Lexer& lexer) {
  Function function;
  function.is_kernel = lexer.next() == ".entry";
  if (!function.is_kernel) function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{") {
    const std::string_view word = lexer.next();
    if (word == ";") return function;
    if (word == ".pragma") lexer.skip_past(";");
    if (word == ".maxntid" || word == ".reqntid") {
      function.max_threads = lexer.integer();
      while (lexer.accept(",")) function.max_threads *= lexer.integer();
      function.bounds_threads = true;
    }
    if (word == ".minnctapersm")
      function.least_blocks = std::max(static_cast<uint32_t>(lexer.integer()), 1U);
    if (word == ".maxnreg") function.max_registers = static_cast<uint32_t>(lexer.integer());
    if (word == ".reqnctapercluster") {
      function.cluster = {static_cast<uint32_t>(lexer.integer()), 1, 1};
      for (size_t axis = 1; axis < 3 && lexer.accept(","); ++axis)
        function.cluster[axis] = static_cast<uint32_t>(lexer.integer());
    }
  }
  function.body = lexer.position();
  lexer.skip_block();
  return function;
}

void parse_file(Lexer& lexer, Module& module) {
  const uint64_t index = lexer.integer();
  if (!lexer.peek().starts_with('"')) lexer.fail("expected a file name");
  module.files[index] = lexer.peek().substr(1, lexer.peek().size() - 2);
  lexer.skip_line();
}

void parse_version(Lexer& lexer, Module& module) {
  lexer.next();
  for (const char digit : lexer.peek().substr(0, 4)) {
    if (digit >= '0' && digit <= '9') module.version = 10 * module.version + (digit - '0');
  }
  lexer.skip_line();
}

void parse_target(Lexer& lexer, Module& module) {
  const std::string_view name = lexer.peek();
  if (!name.starts_with("sm_")) lexer.fail("expected an architecture");
  std::from_chars(name.data() + 3, name.data() + name.size(), module.architecture);
  if (name.ends_with('a') || name.ends_with('f')) module.suffix = name.back();
  lexer.skip_line();
}

}  // namespace

Module parse_module(std::string_view text) {
  Module module{.text = text};
  Lexer lexer(text);
  while (!lexer.done()) {
    const std::string_view word = lexer.peek();
    if (word == ".version") {
      parse_version(lexer, module);
    } else if (word == ".address_size") {
      lexer.skip_line();
    } else if (lexer.accept(".target")) {
      parse_target(lexer, module);
    } else if (word == ".visible" || word == ".extern" || word == ".weak" || word == ".common") {
      lexer.next();
    } else if (word == ".pragma" || word == ".alias") {
      lexer.skip_past(";");
    } else if (lexer.accept(".file")) {
      parse_file(lexer, module);
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_block();
    } else if (word == ".entry" || word == ".func") {
      Function function = parse_function(lexer);
      Function& known = module.functions[function.name];
      if (known.body == 0) known = std::move(function);
    } else if (starts_variable(word)) {
      Variable variable = parse_variable(lexer);
      lexer.expect(";");
      module.variables[variable.name] = std::move(variable);
    } else {
      lexer.fail("an unknown directive");
    }
  }
  return module;
}

}  // namespace fusecheck::emulator::ptx
