// Reads and writes whole files. Errors are InputErrors that give the system's reason.
#pragma once

#include <filesystem>
#include <string>

namespace fusecheck {

std::string read_file(const std::filesystem::path& path, size_t max_bytes);

// A new one, which the caller removes or leaves.
std::string temporary_folder(const std::string& purpose);

// Creates the folders on the way. A regular file appears whole or not at all.
void write_file(const std::filesystem::path& path, const std::string& contents);

}  // namespace fusecheck
