// The CUDA runtime's allocations, copies and fills.
#include <cstdlib>
#include <cstring>

#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

constexpr size_t kAlignment = 256;

void require_device_memory(const char* what, const void* start, size_t bytes) {
  if (bytes == 0 || machine().is_device_memory(start, bytes)) return;
  throw Fault(FaultKind::bounds,
              std::string(what) + " of " + std::to_string(bytes) + " bytes leaves its allocation");
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  // The spare bytes keep an overrun out of the next allocation.
  *pointer = std::aligned_alloc(kAlignment, (bytes / kAlignment + 16) * kAlignment);
  if (*pointer == nullptr) return remember(cudaErrorMemoryAllocation);
  std::memset(*pointer, machine().profile.poison, bytes);
  machine().add_memory(*pointer, bytes, "a cudaMalloc allocation");
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (!machine().is_device_memory(pointer, 0)) return remember(cudaErrorInvalidValue);
  machine().remove_memory(pointer);
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) { return cudaFree(pointer); }

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return guarded([&] {
    require_device_memory("a cudaMemset", pointer, bytes);
    if (bytes != 0) std::memset(pointer, value, bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMemset(pointer, value, bytes);
}

cudaError_t cudaMemcpy(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return guarded([&] {
    const bool both = kind == cudaMemcpyDeviceToDevice;
    if (both || kind == cudaMemcpyHostToDevice) {
      require_device_memory("a cudaMemcpy", destination, bytes);
    }
    if (both || kind == cudaMemcpyDeviceToHost)
      require_device_memory("a cudaMemcpy", source, bytes);
    if (bytes != 0) std::memmove(destination, source, bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t /*stream*/) {
  return cudaMemcpy(destination, source, bytes, kind);
}
