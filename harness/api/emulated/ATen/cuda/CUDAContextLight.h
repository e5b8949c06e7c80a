// The device's properties. Asking for a cuBLAS handle makes the run inconclusive.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAFunctions.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

struct cublasContext;
struct cublasLtContext;
extern "C" cudaError_t fusecheck_library_call(const char* name);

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

inline cublasContext* getCurrentCUDABlasHandle() {
  C10_CUDA_CHECK(fusecheck_library_call("cuBLAS"));
  return nullptr;
}
inline cublasLtContext* getCurrentCUDABlasLtHandle() {
  C10_CUDA_CHECK(fusecheck_library_call("cuBLASLt"));
  return nullptr;
}

}  // namespace emulated_context
}  // namespace at::cuda
