// The declarations here repeat the first members of CUPTI's, whose headers not every toolkit has.
#include "harness/torch/cuda/launch_watch.h"

#include <c10/util/Type.h>
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <map>
#include <mutex>
#include <regex>
#include <span>

#include "harness/common/names.h"
#include "harness/torch/cuda/transfers.h"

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
constexpr int kRuntimeDomain = 2;
// cuLaunchKernel, then cuLaunchKernelEx; each also for the per-thread default stream.
constexpr std::array<uint32_t, 4> kLaunches{307, 442, 652, 653};
// The runtime refuses some launches before the driver sees them. These are cudaLaunchKernel,
// cudaLaunchKernelExC and what <<<>>> calls from CUDA 13 on, each for both default streams.
constexpr std::array<uint32_t, 6> kRuntimeLaunches{211, 214, 430, 431, 505, 506};
// Invalid value, invalid configuration and out of resources, in the driver and the runtime alike.
constexpr std::array<int, 3> kRefusals{1, 9, 701};

// Whether the code that has called the driver or the runtime is PyTorch's or an NVIDIA library's.
bool is_library_launch() {
  static const std::regex passes_on(R"(/lib(cupti|cuda|cudart)[.-][^/]*$)");
  static const std::regex library(R"(/lib(torch_cuda|cublas|cudnn|cufft|cusolver|cusparse)[^/]*$)");
  std::array<void*, 48> frames{};
  const int count = backtrace(frames.data(), frames.size());
  bool past_driver = false;
  for (void* frame : std::span(frames).first(count)) {
    Dl_info found{};
    if (dladdr(frame, &found) == 0) continue;
    if (std::regex_search(found.dli_fname, passes_on)) {
      past_driver = true;
    } else if (past_driver) {
      return std::regex_search(found.dli_fname, library);
    }
  }
  return false;
}

// Without its namespaces and parameters.
std::string short_name(const char* symbol) {
  std::string name = std::regex_replace(c10::demangle(symbol),
                                        std::regex(R"(\(anonymous namespace\)::|^void )"), "");
  name.resize(std::min(name.find_first_of("<("), name.size()));
  return name.substr(name.rfind(':') + 1);
}

void on_launch(void* state, int domain, uint32_t id, const CallbackData* data) {
  auto& seen = *static_cast<SeenLaunches*>(state);
  if (data->site != 0 && contains(kRefusals, *static_cast<const int*>(data->result)))
    seen.refused = true;
  if (data->site != 0 || domain != kDriverDomain || data->symbol == nullptr ||
      data->symbol == kTransferKernel)
    return;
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
  static std::map<uint64_t, std::string> names;
  if (!names.contains(launch.variant))
    names[launch.variant] = is_library_launch() ? "" : short_name(data->symbol);
  launch.name = names[launch.variant];
  add_launch(seen.trace, std::move(launch));
}

}  // namespace

bool watch_launches(SeenLaunches& seen) {
  const std::string name = "libcupti.so." + std::to_string(CUDA_VERSION / 1000);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  if (library == nullptr) return false;
  auto* subscribe = reinterpret_cast<int (*)(void**, decltype(&on_launch), void*)>(
      dlsym(library, "cuptiSubscribe"));
  auto* enable = reinterpret_cast<int (*)(uint32_t, void*, int, uint32_t)>(
      dlsym(library, "cuptiEnableCallback"));
  void* subscriber = nullptr;
  if (subscribe == nullptr || enable == nullptr || subscribe(&subscriber, on_launch, &seen) != 0)
    return false;
  for (const uint32_t id : kLaunches) enable(1, subscriber, kDriverDomain, id);
  for (const uint32_t id : kRuntimeLaunches) enable(1, subscriber, kRuntimeDomain, id);
  return true;
}

}  // namespace fusecheck
