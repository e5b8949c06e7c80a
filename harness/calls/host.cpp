#include "harness/calls/host.h"

#include <dlfcn.h>
#include <unistd.h>

#include "harness/calls/registry.h"
#include "harness/common/error.h"

namespace fusecheck {
namespace {

Host* current = nullptr;

}  // namespace

pid_t Host::fork() { return ::fork(); }

void set_current_host(Host& host) { current = &host; }
Host& current_host() { return *current; }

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
