// A worker program for libraries of targets. It is linked once with each device.
#include <dlfcn.h>
#include <fcntl.h>

#include <cstdio>

#include "harness/common/error.h"
#include "harness/torch/serve.h"

namespace {

// The library loads before the device is prepared, since it may bring libtorch_cuda with it.
class Program : public fusecheck::Host {
 public:
  explicit Program(const char* library) {
    try {
      fusecheck::load_plugin(library);
    } catch (const fusecheck::InputError& error) {
      error_ = error.what();
    }
  }

  void load() override {
    if (!error_.empty()) throw fusecheck::InputError(error_);
  }

 private:
  std::string error_;
};

}  // namespace

int main(int argc, char** argv) {
  using namespace fusecheck;
  if (argc != 2 || fcntl(kSocketFd, F_GETFD) < 0) {
    std::fputs("this program is started by fusecheck\n", stderr);
    return 2;
  }
#ifdef FUSECHECK_DRIVER
  dlopen(FUSECHECK_DRIVER, RTLD_NOW);
#endif
  set_current_device(linked_device());
  Program program(argv[1]);
  serve(program);
}
