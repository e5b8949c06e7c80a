// Decodes a kernel and the functions that it calls into one Program.
#pragma once

#include <functional>
#include "harness/emulator/module.h"
#include "harness/emulator/register_file.h"

namespace fusecheck::emulator {

struct Address {
  Space space = Space::global;
  uint64_t value = 0;
  SharedAddress base;  // in shared memory, what `value` is added to
};

// A function as it is linked. Recursion is unsupported, so each has one fixed frame.
struct Frame {
  const ptx::Function* function = nullptr;
  ptx::Body body;
  std::vector<Slot> registers;
  std::vector<Address> variables;
  Slot return_pc = 0;
  uint32_t entry = 0;
  bool linked = false;
  // Instructions whose `target` is still a statement's index.
  std::vector<uint32_t> jumps;
};

// Changes a kernel's statements before they are decoded.
using EditBody = std::function<void(ptx::Body&)>;

class Linker {
 public:
  Linker(Module& module, Program& program, EditBody edit = {});

  const Frame& link_function(const ptx::Function& function);
  // Null for a function with no body, and for one that is being linked, which means recursion.
  const Frame* callee(std::string_view name) const;
  Address module_variable(std::string_view name);
  // The shared memory that CUDA keeps for itself, and cooperative groups use.
  SharedAddress reserved_shared();

  Program& program() { return program_; }
  RegisterFile& registers() { return registers_; }
  bool has_wgmma() const { return has_wgmma_; }
  // Places the shared variables, now that all are known.
  void finish();

 private:
  Address place(const ptx::Variable& variable, bool in_kernel_signature);
  void place_variables(Frame& frame);
  void decode(Frame& frame);

  Module& module_;
  Program& program_;
  RegisterFile registers_;
  EditBody edit_;
  std::map<std::string_view, Frame> frames_;
  std::map<std::string_view, Address> shared_;
  std::vector<ptx::Variable> shared_variables_;
  bool has_wgmma_;
  int depth_ = 0;
};

Program link(Module& module, const ptx::Function& kernel, const EditBody& edit = {});

}  // namespace fusecheck::emulator
