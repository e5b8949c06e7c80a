// The paths of source files, as reports show them.
#pragma once

#include <filesystem>

namespace fusecheck {

// Relative to the current folder, if it is inside it.
inline std::string shown_path(const std::string& file) {
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative =
      path.lexically_relative(std::filesystem::current_path(ignored));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

}  // namespace fusecheck
