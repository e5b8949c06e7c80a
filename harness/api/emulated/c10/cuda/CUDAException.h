// The headers in this folder stand in for LibTorch's own of the same names, which need libc10_cuda
// and a driver, when an extension is built for the emulator. This one has the error checks.
#pragma once

#include <c10/macros/Macros.h>
#include <c10/util/Exception.h>
#include <cuda.h>
#include <cuda_runtime.h>

#define C10_CUDA_CHECK(EXPR)                                          \
  do {                                                                \
    const cudaError_t fusecheck_error = (EXPR);                       \
    if (fusecheck_error != cudaSuccess) (void)cudaGetLastError();     \
    TORCH_CHECK(fusecheck_error == cudaSuccess,                       \
                "CUDA error: ", cudaGetErrorString(fusecheck_error)); \
  } while (0)
#define C10_CUDA_CHECK_WARN(EXPR) (void)(EXPR)
#define C10_CUDA_ERROR_HANDLED(EXPR) EXPR
#define C10_CUDA_IGNORE_ERROR(EXPR) ((void)(EXPR), (void)cudaGetLastError())
#define C10_CUDA_CLEAR_ERROR() (void)cudaGetLastError()
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
