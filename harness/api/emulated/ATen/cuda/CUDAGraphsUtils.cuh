// What kernels that draw random numbers, or that care about graphs, include.
#pragma once

#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>

#include <ATen/cuda/PhiloxUtils.cuh>

namespace at::cuda {
inline namespace emulated_context {

inline CaptureStatus currentStreamCaptureStatus() { return currentStreamCaptureStatusMayInitCtx(); }

inline void assertNotCapturing(const std::string& attempt) {
  TORCH_CHECK(currentStreamCaptureStatus() == CaptureStatus::None, attempt,
              " during CUDA graph capture");
}

}  // namespace emulated_context
}  // namespace at::cuda
