// A loaded PTX module: its variables in memory, and its kernels, each decoded on first use.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "harness/emulator/program.h"

namespace fusecheck::emulator {

class Module {
 public:
  // Enters the module's variables into `global` for as long as it lives.
  Module(std::string text, AddressMap& global);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const Program& kernel(const std::string& name);
  // Those that have been used so far.
  const std::map<std::string_view, Range>& variables() const { return variables_; }
  // The host memory of a __device__ or __constant__ variable.
  const Range& variable(std::string_view name);
  const ptx::Module& syntax() const { return syntax_; }
  uint64_t hash() const { return hash_; }

  uint32_t register_limit = 0;  // from -maxrregcount, or zero
  std::string ptxas;            // its own compiler's, if that has one
  int newest_architecture = 0;  // that its binary has code for

 private:
  std::string text_;
  ptx::Module syntax_;
  uint64_t hash_ = std::hash<std::string>{}(text_);
  AddressMap& global_;
  std::map<std::string, Program> kernels_;
  std::map<std::string_view, Range> variables_;
  std::vector<std::vector<std::byte>> memory_;
};

// A literal's bits as a value of `type`.
uint64_t literal_bits(const ptx::Operand& literal, Type type);

// Its last name alone, or with that name's template arguments.
std::string demangle(std::string_view name, bool with_arguments = false);

}  // namespace fusecheck::emulator
