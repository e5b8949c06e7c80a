// Whether a graph is being recorded.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
inline namespace emulated {

enum class CaptureStatus { None, Active, Invalidated };

inline CaptureStatus currentStreamCaptureStatusMayInitCtx() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  C10_CUDA_CHECK(cudaStreamIsCapturing(getCurrentCUDAStream(), &status));
  return static_cast<CaptureStatus>(status);
}

}  // namespace emulated
}  // namespace c10::cuda
