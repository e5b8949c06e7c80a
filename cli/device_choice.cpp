#include "cli/device_choice.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/common/error.h"

namespace fusecheck {
namespace {

bool driver_sees_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return false;
  auto* start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  auto* count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  return start != nullptr && count_devices != nullptr && start(0) == 0 &&
         count_devices(&count) == 0 && count > 0;
}

// Asked in a child, so that CUDA stays out of the driver's own process.
bool has_gpu() {
  const pid_t child = fork();
  if (child == 0) _exit(driver_sees_gpu() ? 0 : 1);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

std::filesystem::path library_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" /
         "fusecheck";
}

std::string choose_device(const std::string& wanted) {
  if (wanted == "emulator") return wanted;
  const bool gpu = has_gpu();
  if (gpu && (std::filesystem::exists(library_folder() / "worker-cuda") ||
              std::getenv("FUSECHECK_TORCH_HAS_CUDA") != nullptr))
    return "cuda";
  const std::string reason =
      gpu ? "this PyTorch was built without CUDA" : "the CUDA driver is missing or sees none";
  if (wanted != "auto") throw InputError("no usable GPU: " + reason + "; try --device emulator");
  if (gpu)
    fmt::print(stderr, "fusecheck: using the emulator although there is a GPU, since {}\n", reason);
  return "emulator";
}

}  // namespace fusecheck
