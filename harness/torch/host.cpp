#include "harness/torch/host.h"

#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "harness/common/error.h"
#include "harness/torch/device.h"
#include "harness/torch/registry.h"

namespace fusecheck {
namespace {

Host* host_in_use = nullptr;
Device* device_in_use = nullptr;

}  // namespace

pid_t Host::fork() { return ::fork(); }

void drop_openmp_claim() {
  const std::string path = fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid());
  unlink(path.c_str());
  at::get_num_threads();  // after a fork, the first such call makes the file
  unlink(path.c_str());
}

void set_current_host(Host& host) { host_in_use = &host; }
Host& current_host() { return *host_in_use; }

void set_current_device(Device& device) { device_in_use = &device; }

Device& current_device() {
  if (device_in_use == nullptr)
    throw std::logic_error("fusecheck's device is there only in its workers");
  return *device_in_use;
}

void load_plugin(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    const std::string error = dlerror();
    const bool mismatch = error.find("undefined symbol") != std::string::npos;
    throw InputError(mismatch ? "it needs a library that it is not linked to, or was built for "
                                "another LibTorch or fusecheck (" +
                                    error + ")"
                              : error);
  }
  if (declared_targets().empty()) throw InputError("it declares no target; see FUSECHECK_TARGET");
}

}  // namespace fusecheck
