// The device's properties, and cuBLAS's handles.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAFunctions.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

struct cublasContext;
struct cublasLtContext;
extern "C" int32_t torch_get_current_cuda_blas_handle(void** handle);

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
  void* handle = nullptr;
  torch_get_current_cuda_blas_handle(&handle);
  return static_cast<cublasContext*>(handle);
}
inline cublasLtContext* getCurrentCUDABlasLtHandle() {
  return reinterpret_cast<cublasLtContext*>(getCurrentCUDABlasHandle());
}

}  // namespace emulated_context
}  // namespace at::cuda
