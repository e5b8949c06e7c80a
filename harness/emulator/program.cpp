#include "harness/emulator/program.h"

#include <algorithm>
#include <string_view>

namespace fusecheck::emulator {

bool is_library_header(std::string_view path) {
  constexpr std::array<std::string_view, 12> markers{
      "/include/c++/",     "/include/cuda_",  "/include/sm_",  "/include/crt/",
      "/include/device_",  "/cccl/",          "/cub/",         "/include/cuda/",
      "/triton/language/", "/include/torch/", "/include/c10/", "/include/ATen/"};
  return std::ranges::any_of(
      markers, [&](std::string_view marker) { return path.find(marker) != std::string::npos; });
}

std::string describe_location(const Program& program, int location) {
  std::string text;
  while (location >= 0) {
    const SourceLine& place = program.locations[location];
    location = place.inlined_at;
    if (place.line == 0 || (location >= 0 && is_library_header(place.file))) continue;
    text += (text.empty() ? "" : ", from ") + place.file + ":" + std::to_string(place.line);
  }
  return text;
}

std::string source_of(const Program& program, uint32_t pc) {
  return describe_location(program, program.code[pc].location);
}

}  // namespace fusecheck::emulator
