// NVRTC runs as it is. A program that asks it for machine code gets PTX, which the driver loads
// too.
#include <dlfcn.h>

#include <cstddef>

namespace {

constexpr int kInternalError = 11;

template <class Argument>
int ask_for_ptx(const char* function, void* program, Argument argument) {
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD))
      return reinterpret_cast<int (*)(void*, Argument)>(dlsym(library, function))(program,
                                                                                  argument);
  }
  return kInternalError;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int nvrtcGetCUBINSize(void* program, size_t* bytes) {
  return ask_for_ptx("nvrtcGetPTXSize", program, bytes);
}
extern "C" int nvrtcGetCUBIN(void* program, char* text) {
  return ask_for_ptx("nvrtcGetPTX", program, text);
}
// NOLINTEND(readability-identifier-naming)
