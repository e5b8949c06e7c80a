// Streams. An emulated stream's id is its handle.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>
#include <c10/cuda/CUDAFunctions.h>

namespace c10::cuda {
inline namespace emulated {

class CUDAStream {
 public:
  explicit CUDAStream(Stream stream) : stream_(stream) {}

  cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(stream_.id()); }
  operator cudaStream_t() const { return stream(); }
  Stream unwrap() const { return stream_; }
  operator Stream() const { return stream_; }
  bool operator==(const CUDAStream& other) const { return stream_ == other.stream_; }
  bool operator!=(const CUDAStream& other) const { return stream_ != other.stream_; }

  StreamId id() const { return stream_.id(); }
  Device device() const { return stream_.device(); }
  DeviceIndex device_index() const { return stream_.device_index(); }
  DeviceType device_type() const { return kCUDA; }
  bool query() const {
    const DeviceGuard guard(device());
    return cudaStreamQuery(stream()) == cudaSuccess;
  }
  void synchronize() const {
    const DeviceGuard guard(device());
    C10_CUDA_CHECK(cudaStreamSynchronize(stream()));
  }

 private:
  Stream stream_;
};

inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex device) {
  const Device owner(kCUDA, device < 0 ? current_device() : device);
  return CUDAStream(Stream(Stream::UNSAFE, owner, reinterpret_cast<StreamId>(stream)));
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return getStreamFromExternal(nullptr, device);
}

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(c10::impl::getDeviceGuardImpl(kCUDA)->getStream(Device(kCUDA, device)));
}

inline void setCurrentCUDAStream(CUDAStream stream) {
  c10::impl::getDeviceGuardImpl(kCUDA)->exchangeStream(stream);
}

inline CUDAStream getStreamFromPool(int /*priority*/ = 0, DeviceIndex device = -1) {
  const DeviceGuard guard(Device(kCUDA, device < 0 ? current_device() : device));
  cudaStream_t stream = nullptr;
  C10_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return getStreamFromExternal(stream, device);
}

}  // namespace emulated
}  // namespace c10::cuda
