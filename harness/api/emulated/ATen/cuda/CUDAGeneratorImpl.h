// A CUDA generator, as kernels see it: a seed and an offset for Philox.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/Generator.h>
#include <ATen/cuda/PhiloxCudaState.h>

namespace at {
inline namespace emulated_generator {

// The emulator's generators are cast to this, so it has no state or virtual function of its own.
struct CUDAGeneratorImpl : c10::GeneratorImpl {
  static c10::DeviceType device_type() { return c10::kCUDA; }

  uint64_t philox_offset_per_thread() const { return get_offset(); }
  void set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }

  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t increment) {
    const uint64_t offset = get_offset();
    set_offset(offset + (increment + 3) / 4 * 4);
    return {current_seed(), offset};
  }
  PhiloxCudaState philox_cuda_state(uint64_t increment) {
    const auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
  }
};

}  // namespace emulated_generator

namespace cuda::detail {
inline namespace emulated_generator {

inline const Generator& getDefaultCUDAGenerator(DeviceIndex device = -1) {
  return at::detail::getCUDAHooks().getDefaultGenerator(device);
}
inline Generator createCUDAGenerator(DeviceIndex device = -1) {
  return at::detail::getCUDAHooks().getNewGenerator(device);
}

}  // namespace emulated_generator
}  // namespace cuda::detail
}  // namespace at
