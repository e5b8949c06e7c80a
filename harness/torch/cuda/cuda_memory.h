// A real GPU's memory, through the driver's virtual memory management.
#pragma once

#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>

#include "harness/common/error.h"
#include "harness/devices/memory.h"

namespace fusecheck {

// Looked up at run time, so that the worker builds on machines that have no driver.
template <class F>
F* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw InputError(std::string("the CUDA driver has no ") + name);
  return reinterpret_cast<F*>(function);
}
#define DRIVER(name) driver_function<decltype(name)>(#name)

inline cudaStream_t current_cuda_stream() { return c10::cuda::getCurrentCUDAStream(0).stream(); }

std::unique_ptr<Memory> make_cuda_memory();

}  // namespace fusecheck
