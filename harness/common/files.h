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

// While it lives, other processes wait for a lock on the same folder, which it creates. A lock on
// a file would not outlast `write_file`, which replaces the file.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace fusecheck
