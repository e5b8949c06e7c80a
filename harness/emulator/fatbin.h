// Finds the PTX in a fat binary that nvcc embedded.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "harness/common/gpu.h"

namespace fusecheck::emulator {

// The bytes of the fat binary whose header is at `header`.
std::span<const std::byte> fatbin_at(const void* header);

struct EmbeddedPtx {
  std::string text;
  uint32_t register_limit = 0;  // from -maxrregcount, or zero
  int newest_architecture = 0;  // of all the code in the binary
};

// The newest PTX that the GPU can run, or failing that the oldest of the rest. Throws an
// `unsupported` Fault if there is none, if the GPU would run newer machine code that has no PTX, or
// if the binary is damaged.
EmbeddedPtx extract_ptx(std::span<const std::byte> fatbin, Gpu gpu);

}  // namespace fusecheck::emulator
