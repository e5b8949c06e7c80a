// The kernels and variables that host code knows by an address or a handle.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <span>

#include "harness/emulator/module.h"

namespace fusecheck::emulator {

// PyTorch alone registers hundreds of these, so each is read only when first used.
struct Binary {
  const void* fatbin = nullptr;
  std::unique_ptr<Module> loaded;
  std::vector<std::pair<void**, const char*>> managed;  // the host's pointer to each such variable

  Module& module();
};

// From PTX text or a fat binary, neither of which has to outlive the call.
Binary* load_binary(const void* image);
// Deletes it and its symbols.
void unload_binary(Binary* binary);

struct Symbol {
  Binary* binary = nullptr;
  std::string name;
  uint64_t dynamic_shared_limit = 0;
  bool large_clusters = false;
  std::array<uint32_t, 3> cluster{};  // that cudaFuncSetAttribute requires

  const Program& kernel() const { return binary->module().kernel(name); }
};

void add_symbol(const void* address, Binary* binary, std::string name);
// A handle for a kernel of a binary that was loaded by hand, or null if it has none of this name.
const void* kernel_handle(Binary* binary, const std::string& name);
// Throws an `unsupported` Fault for an unknown one.
Symbol& symbol_at(const void* address);

}  // namespace fusecheck::emulator
