// PyTorch's own libraries and NVIDIA's, which may try to start a runtime of their own as they load.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace fusecheck::emulator {

inline bool is_vendor_library(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(std::array{"libcu", "libnv", "libnccl", "libtorch"},
                             [&](const char* prefix) { return file.starts_with(prefix); });
}

}  // namespace fusecheck::emulator
