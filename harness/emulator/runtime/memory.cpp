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

bool is_worth_writing(size_t bytes) {
  return bytes != 0 && !(machine().profile.dry && bytes > kMaxDryWork);
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  // The spare bytes keep an overrun out of the next allocation.
  *pointer = std::aligned_alloc(kAlignment, (bytes / kAlignment + 16) * kAlignment);
  if (*pointer == nullptr) return remember(cudaErrorMemoryAllocation);
  if (is_worth_writing(bytes)) std::memset(*pointer, machine().profile.poison, bytes);
  machine().add_memory(*pointer, bytes, "a cudaMalloc allocation");
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (!machine().is_device_memory(pointer, 0)) return remember(cudaErrorInvalidValue);
  machine().remove_memory(pointer);
  cudaDeviceSynchronize();
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) { return cudaFree(pointer); }

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  return guarded([&] {
    require_device_memory("a cudaMemset", pointer, bytes);
    if (is_worth_writing(bytes)) std::memset(pointer, value, bytes);
    machine().note_host_write(pointer);
    machine().streams.work(handle_of(stream), "a cudaMemset");
    return cudaSuccess;
  });
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return cudaMemsetAsync(pointer, value, bytes, nullptr);
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  return guarded([&] {
    const bool both = kind == cudaMemcpyDeviceToDevice;
    if (both || kind == cudaMemcpyHostToDevice) {
      require_device_memory("a cudaMemcpy", destination, bytes);
    }
    if (both || kind == cudaMemcpyDeviceToHost)
      require_device_memory("a cudaMemcpy", source, bytes);
    if (is_worth_writing(bytes)) std::memmove(destination, source, bytes);
    machine().note_host_write(destination);
    machine().streams.work(handle_of(stream), "a cudaMemcpy");
    // A copy to pageable memory returns only when it is done.
    if (!machine().is_device_memory(destination, 0))
      machine().streams.synchronize_stream(handle_of(stream));
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpy(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(destination, source, bytes, kind, nullptr);
  return error != cudaSuccess || kind == cudaMemcpyDeviceToDevice ? error
                                                                  : cudaStreamSynchronize(nullptr);
}
