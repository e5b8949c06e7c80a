// The declarations here repeat the first members of CUPTI's, whose headers not every toolkit has.
#include "harness/devices/launch_watch.h"

#include <cuda.h>
#include <dlfcn.h>

#include <mutex>

namespace fusecheck {
namespace {

struct CallbackData {
  int site;  // zero on entry
  const char* function;
  const void* parameters;
  void* result;
  const char* symbol;
};

struct LaunchParameters {
  CUfunction function;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
};

constexpr int kDriverDomain = 1;
// cuLaunchKernel, then cuLaunchKernelEx; each also for the per-thread default stream.
constexpr std::array<uint32_t, 4> kLaunches{307, 442, 652, 653};

void on_launch(void* trace, int /*domain*/, uint32_t id, const CallbackData* data) {
  if (data->site != 0 || data->symbol == nullptr) return;
  KernelLaunch launch{.variant = std::hash<std::string_view>{}(data->symbol)};
  if (id < kLaunches[2]) {
    const auto& given = *static_cast<const LaunchParameters*>(data->parameters);
    launch.grid = given.grid;
    launch.threads = given.block[0] * given.block[1] * given.block[2];
  } else {
    const CUlaunchConfig& given = **static_cast<const CUlaunchConfig* const*>(data->parameters);
    launch.grid = {given.gridDimX, given.gridDimY, given.gridDimZ};
    launch.threads = given.blockDimX * given.blockDimY * given.blockDimZ;
  }
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  add_launch(*static_cast<Trace*>(trace), std::move(launch));
}

}  // namespace

void watch_launches(Trace& trace) {
  const std::string name = "libcupti.so." + std::to_string(CUDA_VERSION / 1000);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  if (library == nullptr) return;
  auto* subscribe = reinterpret_cast<int (*)(void**, decltype(&on_launch), void*)>(
      dlsym(library, "cuptiSubscribe"));
  auto* enable = reinterpret_cast<int (*)(uint32_t, void*, int, uint32_t)>(
      dlsym(library, "cuptiEnableCallback"));
  void* subscriber = nullptr;
  if (subscribe == nullptr || enable == nullptr || subscribe(&subscriber, on_launch, &trace) != 0)
    return;
  for (const uint32_t id : kLaunches) enable(1, subscriber, kDriverDomain, id);
}

}  // namespace fusecheck
