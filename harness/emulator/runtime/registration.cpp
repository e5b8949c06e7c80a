// The entry points through which nvcc's output registers its kernels and variables, and launches.
#include <vector>

#include "harness/emulator/runtime/errors.h"
#include "harness/emulator/runtime/functions.h"

using namespace fusecheck::emulator;

namespace {

struct FatbinWrapper {
  int magic;
  int version;
  const void* data;
};

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<Configuration> configurations;

Binary* binary_of(void** handle) { return reinterpret_cast<Binary*>(handle); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Binary{static_cast<const FatbinWrapper*>(wrapper)->data});
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

void __cudaUnregisterFatBinary(void** handle) { unload_binary(binary_of(handle)); }

// These three take further arguments, which say nothing that the PTX does not.
void __cudaRegisterFunction(void** handle, const void* address, char* /*unused*/,
                            const char* name) {
  add_symbol(address, binary_of(handle), name);
}

void __cudaRegisterVar(void** handle, const void* address, char* /*unused*/, const char* name) {
  add_symbol(address, binary_of(handle), name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*unused*/, const char* name) {
  binary_of(handle)->managed.emplace_back(pointer, name);
  machine().backlog.forbid();
}

// Host code calls this before it first uses a managed variable.
char __cudaInitModule(void** handle) {
  Binary* binary = binary_of(handle);
  const cudaError_t error = guarded([&] {
    for (const auto& [pointer, name] : binary->managed) {
      *pointer = std::bit_cast<void*>(binary->module().variable(name).begin);
      add_symbol(*pointer, binary, name);
    }
    return cudaSuccess;
  });
  return error == cudaSuccess ? 1 : 0;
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
