// The CUDA runtime's access to __device__ and __constant__ variables.
#include "harness/emulator/runtime/errors.h"
#include "harness/emulator/runtime/functions.h"

using namespace fusecheck::emulator;

namespace {

// Calls `use` with the address of `bytes` bytes of a variable.
template <class F>
cudaError_t with_variable(const void* address, size_t offset, size_t bytes, F use) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(address);
    const Range& range = symbol.binary->module().variable(symbol.name);
    const uint64_t size = range.end - range.begin;
    if (offset > size || bytes > size - offset) return cudaErrorInvalidValue;
    return use(std::bit_cast<void*>(range.begin + offset));
  });
}

}  // namespace

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return with_variable(symbol, 0, 0, [&](void* start) {
    *address = start;
    return cudaSuccess;
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* address) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(address);
    const Range& range = symbol.binary->module().variable(symbol.name);
    *bytes = range.end - range.begin;
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return with_variable(symbol, offset, bytes,
                       [&](void* to) { return cudaMemcpy(to, source, bytes, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_variable(symbol, offset, bytes,
                       [&](void* to) { return cudaMemcpyAsync(to, source, bytes, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return with_variable(symbol, offset, bytes,
                       [&](void* from) { return cudaMemcpy(destination, from, bytes, kind); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* destination, const void* symbol, size_t bytes,
                                      size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_variable(symbol, offset, bytes, [&](void* from) {
    return cudaMemcpyAsync(destination, from, bytes, kind, stream);
  });
}
