// The driver API in terms of the runtime. The two share their handles and the numbers of their
// errors.
#pragma once

#include <cuda.h>

#include "harness/emulator/runtime/errors.h"

namespace fusecheck::emulator {

// The driver's errors are not kept for cudaGetLastError.
template <class F>
CUresult as_driver(F call) {
  const int before = last_error();
  const cudaError_t error = guarded(call);
  last_error() = before;
  if (error == cudaErrorInvalidConfiguration) machine().note_error_taken();
  return static_cast<CUresult>(error == cudaErrorInvalidConfiguration ? cudaErrorInvalidValue
                                                                      : error);
}

}  // namespace fusecheck::emulator
