// A quick test of a run of bytes.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

namespace fusecheck {

// There must be at least one.
inline bool are_all_equal(std::span<const std::byte> bytes) {
  return std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace fusecheck
