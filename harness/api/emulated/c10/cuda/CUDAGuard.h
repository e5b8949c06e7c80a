// Guards for the device and the stream.
#pragma once

#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <optional>

namespace c10::cuda {
inline namespace emulated {

class CUDAGuard : public DeviceGuard {
 public:
  explicit CUDAGuard(DeviceIndex device) : CUDAGuard(Device(kCUDA, device)) {}
  explicit CUDAGuard(Device device) : DeviceGuard(checked(device)) {}

  void set_device(Device device) { reset_device(checked(device)); }

  static Device checked(Device device) {
    TORCH_CHECK(device.is_cuda(), "CUDAGuard needs a CUDA device, and got ", device);
    return device;
  }
};

class OptionalCUDAGuard {
 public:
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) {
    if (device) set_device(*device);
  }
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> device) {
    if (device) set_index(*device);
  }

  void set_device(Device device) {
    if (!guard_) guard_.emplace(device);
    guard_->set_device(device);
  }
  void reset_device(Device device) { set_device(device); }
  void set_index(DeviceIndex device) { set_device({kCUDA, device}); }
  void reset() { guard_.reset(); }
  std::optional<Device> original_device() const {
    return guard_ ? std::optional(guard_->original_device()) : std::nullopt;
  }
  std::optional<Device> current_device() const {
    return guard_ ? std::optional(guard_->current_device()) : std::nullopt;
  }

 private:
  std::optional<CUDAGuard> guard_;
};

using CUDAStreamGuard = StreamGuard;
using OptionalCUDAStreamGuard = OptionalStreamGuard;

}  // namespace emulated
}  // namespace c10::cuda
