// The allocator, device guard and hooks that LibTorch expects of a CUDA backend.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "harness/devices/emulated_torch.h"
#include "harness/devices/guarded_allocator.h"

namespace fusecheck {
namespace {

c10::Device gpu() { return {c10::kCUDA, 0}; }

class Allocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* start = guarded_allocator().allocate(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, start != nullptr || bytes == 0, "CUDA out of memory");
    return {start, start, raw_deleter(), gpu()};
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* start) { guarded_allocator().free(start); };
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

// One device with one stream, on which work is done as soon as it is issued.
class Guard : public c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
 public:
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return gpu(); }
  c10::Device getDevice() const override { return gpu(); }
  c10::Stream getStream(c10::Device /*device*/) const noexcept override { return stream(); }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream(); }
  c10::Stream exchangeStream(c10::Stream /*stream*/) const noexcept override { return stream(); }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }

 private:
  static c10::Stream stream() { return c10::Stream(c10::Stream::DEFAULT, gpu()); }
};

class Hooks : public at::CUDAHooksInterface {
 public:
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::DeviceIndex current_device() const override { return 0; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  c10::Allocator* getCUDADeviceAllocator() const override { return c10::GetAllocator(c10::kCUDA); }
};

}  // namespace

void install_emulated_hooks() {
  at::CUDAHooksRegistry()->Register(
      "CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); },
      c10::REGISTRY_PREFERRED);
}

void install_emulated_backend() {
  static Allocator allocator;
  static const Guard guard;
  c10::SetAllocator(c10::kCUDA, &allocator, /*priority=*/255);
  const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, &guard);
}

}  // namespace fusecheck
