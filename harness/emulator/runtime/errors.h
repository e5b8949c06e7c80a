// How the stand-in CUDA runtime turns faults into the error codes that callers expect.
#pragma once

#include <cuda_runtime_api.h>

#include "harness/emulator/machine.h"

// Reports a call of a library such as cuDNN as unsupported.
extern "C" cudaError_t fusecheck_library_call(const char* name);

namespace fusecheck::emulator {

cudaError_t error_code(std::optional<FaultKind> fault);

inline uintptr_t handle_of(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }
inline uintptr_t handle_of(cudaStream_t stream) {
  return stream == cudaStreamLegacy ? 0 : reinterpret_cast<uintptr_t>(stream);
}

// cudaMemcpy and cudaMemset, on either default stream.
cudaError_t copy_and_wait(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind,
                          cudaStream_t stream);
cudaError_t fill_and_wait(void* pointer, int value, size_t bytes, cudaStream_t stream);

// Remembers an error for cudaGetLastError, and returns it.
cudaError_t remember(cudaError_t error);

// Runs `call`, which returns an error code or throws a Fault, under the machine's lock.
template <class F>
cudaError_t guarded(F call) {
  const std::scoped_lock lock(machine().mutex);
  try {
    return remember(call());
  } catch (const Fault& fault) {
    machine().report(fault);
    return remember(error_code(fault.kind));
  }
}

}  // namespace fusecheck::emulator
