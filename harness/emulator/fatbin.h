// Finds the PTX in a fat binary that nvcc embedded.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace fusecheck::emulator {

// The bytes of the fat binary whose header is at `header`.
std::span<const std::byte> fatbin_at(const void* header);

// The PTX for the architecture that suits the emulated GPU best. Throws an `unsupported` Fault if
// there is none, or if the binary is damaged.
std::string extract_ptx(std::span<const std::byte> fatbin);

}  // namespace fusecheck::emulator
