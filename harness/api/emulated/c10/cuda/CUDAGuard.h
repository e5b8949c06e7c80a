// Guards for the device and the stream.
#pragma once

#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <optional>

namespace c10::cuda {
inline namespace emulated {

class CUDAGuard {
 public:
  explicit CUDAGuard(DeviceIndex /*device*/) {}
  explicit CUDAGuard(Device device) { set_device(device); }

  void set_device(Device device) {
    TORCH_CHECK(device.is_cuda(), "CUDAGuard needs a CUDA device, and got ", device);
  }
  void reset_device(Device device) { set_device(device); }
  void set_index(DeviceIndex /*device*/) {}
  Device original_device() const { return {kCUDA, 0}; }
  Device current_device() const { return {kCUDA, 0}; }
};

class OptionalCUDAGuard : public CUDAGuard {
 public:
  OptionalCUDAGuard() : CUDAGuard(0) {}
  explicit OptionalCUDAGuard(std::optional<Device> device)
      : CUDAGuard(device.value_or(Device(kCUDA, 0))) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> /*device*/) : CUDAGuard(0) {}

  void reset() {}
};

using CUDAStreamGuard = StreamGuard;
using OptionalCUDAStreamGuard = OptionalStreamGuard;

}  // namespace emulated
}  // namespace c10::cuda
