// The entry points through which nvcc's output registers its kernels and variables and launches.
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "harness/emulator/fatbin.h"
#include "harness/emulator/module.h"
#include "harness/emulator/runtime/errors.h"

namespace fusecheck::emulator {
namespace {

struct FatbinWrapper {
  int magic;
  int version;
  const void* data;
};

// PyTorch alone registers hundreds of these, so each is read only when first used.
struct Binary {
  const FatbinWrapper* wrapper;
  std::unique_ptr<Module> loaded;

  Module& module() {
    if (!loaded) {
      loaded = std::make_unique<Module>(extract_ptx(fatbin_at(wrapper->data)), machine().memory);
    }
    return *loaded;
  }
};

struct Symbol {
  Binary* binary;
  const char* name;
  uint64_t dynamic_shared_limit = 0;
};

// By the address that host code knows them by. Never destroyed, like the machine.
std::map<const void*, Symbol>& symbols() {
  static auto* all = new std::map<const void*, Symbol>;
  return *all;
}

void add_symbol(void** handle, const void* address, const char* name) {
  const std::scoped_lock lock(machine().mutex);
  symbols()[address] = {reinterpret_cast<Binary*>(handle), name};
}

Symbol& symbol_at(const void* address) {
  const auto found = symbols().find(address);
  if (found == symbols().end()) unsupported("a kernel or variable that was never registered");
  return found->second;
}

const Program& kernel_at(const void* address) {
  const Symbol& symbol = symbol_at(address);
  return symbol.binary->module().kernel(symbol.name);
}

// Calls `use` with the host address of `bytes` bytes of a device variable.
template <class F>
cudaError_t with_variable(const void* address, size_t offset, size_t bytes, F use) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(address);
    const Range& range = symbol.binary->module().variable(symbol.name);
    const uint64_t size = range.end - range.begin;
    if (offset > size || bytes > size - offset) return cudaErrorInvalidValue;
    use(reinterpret_cast<void*>(range.begin + offset));  // NOLINT(performance-no-int-to-ptr)
    return cudaSuccess;
  });
}

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<Configuration> configurations;

}  // namespace
}  // namespace fusecheck::emulator

using namespace fusecheck::emulator;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Binary{static_cast<const FatbinWrapper*>(wrapper), nullptr});
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

char __cudaInitModule(void** /*handle*/) { return 1; }

void __cudaUnregisterFatBinary(void** handle) {
  const std::scoped_lock lock(machine().mutex);
  const std::unique_ptr<Binary> binary(reinterpret_cast<Binary*>(handle));
  std::erase_if(symbols(), [&](const auto& entry) { return entry.second.binary == binary.get(); });
}

// Both take further arguments, which say nothing that the PTX does not.
void __cudaRegisterFunction(void** handle, const void* address, char* /*unused*/,
                            const char* name) {
  add_symbol(handle, address, name);
}

void __cudaRegisterVar(void** handle, const void* address, char* /*unused*/, const char* name) {
  add_symbol(handle, address, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* bytes,
                                       cudaStream_t* stream) {
  if (configurations.empty()) return remember(cudaErrorInvalidValue);
  const Configuration top = configurations.back();
  configurations.pop_back();
  *grid = top.grid;
  *block = top.block;
  *bytes = top.shared_bytes;
  *stream = top.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* address) {
  *kernel = address;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return guarded([&] {
    return error_code(machine().launch(kernel_at(kernel), {{grid.x, grid.y, grid.z},
                                                           {block.x, block.y, block.z},
                                                           shared_bytes,
                                                           symbol_at(kernel).dynamic_shared_limit,
                                                           arguments,
                                                           handle_of(stream)}));
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  if (config->numAttrs != 0) {
    return guarded([]() -> cudaError_t { unsupported("a launch with attributes"); });
  }
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  return guarded([&] {
    if (value < 0) return cudaErrorInvalidValue;
    if (value + kernel_at(kernel).static_shared_bytes > kMaxSharedBytes) {
      unsupported("more shared memory than sm_80 has");
    }
    symbol_at(kernel).dynamic_shared_limit = value;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return guarded([&] {
    const Program& program = kernel_at(kernel);
    *attributes = {};
    attributes->sharedSizeBytes = program.static_shared_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(program.max_threads);
    attributes->maxDynamicSharedSizeBytes =
        static_cast<int>(kDefaultSharedBytes - program.static_shared_bytes);
    attributes->numRegs = 32;
    attributes->ptxVersion = attributes->binaryVersion = 80;
    return cudaSuccess;
  });
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return with_variable(symbol, 0, 0, [&](void* start) { *address = start; });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                               cudaMemcpyKind /*kind*/) {
  return with_variable(symbol, offset, bytes, [&](void* to) { std::memcpy(to, source, bytes); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t /*stream*/) {
  return cudaMemcpyToSymbol(symbol, source, bytes, offset, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind /*kind*/) {
  return with_variable(symbol, offset, bytes,
                       [&](const void* from) { std::memcpy(destination, from, bytes); });
}
