// The device's properties. There are no handles for cuBLAS and the other libraries.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAFunctions.h>

namespace at::cuda {
inline namespace emulated_context {

inline int64_t getNumGPUs() { return 1; }
inline bool is_available() { return true; }
inline int warp_size() { return 32; }
inline c10::Allocator* getCUDADeviceAllocator() { return c10::GetAllocator(c10::kCUDA); }

// Asked anew each time, since each case sets the number of multiprocessors.
inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex /*device*/) {
  static cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }

}  // namespace emulated_context
}  // namespace at::cuda
