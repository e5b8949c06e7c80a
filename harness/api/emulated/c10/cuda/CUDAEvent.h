// Events. The emulator's are only numbers, so there is nothing to destroy.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
inline namespace emulated {

class CUDAEvent {
 public:
  CUDAEvent(unsigned flags = cudaEventDisableTiming) {
    C10_CUDA_CHECK(cudaEventCreateWithFlags(&event_, flags));
  }

  cudaEvent_t event() const { return event_; }
  operator cudaEvent_t() const { return event_; }
  bool isCreated() const { return recorded_; }
  DeviceIndex device_index() const { return 0; }

  void record(const CUDAStream& stream = getCurrentCUDAStream()) {
    const DeviceGuard guard(stream.device());
    C10_CUDA_CHECK(cudaEventRecord(event_, stream));
    recorded_ = true;
  }
  void recordOnce(const CUDAStream& stream) {
    if (!recorded_) record(stream);
  }
  void block(const CUDAStream& stream) const {
    const DeviceGuard guard(stream.device());
    C10_CUDA_CHECK(cudaStreamWaitEvent(stream, event_, 0));
  }
  bool query() const { return cudaEventQuery(event_) == cudaSuccess; }
  void synchronize() const { C10_CUDA_CHECK(cudaEventSynchronize(event_)); }
  float elapsed_time(const CUDAEvent& later) const {
    float milliseconds = 0;
    C10_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, event_, later));
    return milliseconds;
  }

 private:
  cudaEvent_t event_ = nullptr;
  bool recorded_ = false;
};

}  // namespace emulated
}  // namespace c10::cuda
