#include "harness/common/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include "harness/common/error.h"

namespace fusecheck {
namespace fs = std::filesystem;
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File open_file(const fs::path& path, const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

}  // namespace

std::string read_file(const fs::path& path, size_t max_bytes) {
  const File file = open_file(path, "rb");
  if (!file) throw InputError(std::strerror(errno));
  std::string contents;
  std::array<char, 65536> piece;
  while (contents.size() <= max_bytes && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    contents.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  if (std::ferror(file.get()) != 0) throw InputError(std::strerror(errno));
  if (contents.size() > max_bytes) {
    throw InputError("it is larger than " + std::to_string(max_bytes / 1024) + " KiB");
  }
  return contents;
}

std::string temporary_folder(const std::string& purpose) {
  std::string folder = (fs::temp_directory_path() / ("fusecheck-" + purpose + "-XXXXXX")).string();
  if (mkdtemp(folder.data()) == nullptr)
    throw InputError("cannot create " + folder + ": " + std::strerror(errno));
  return folder;
}

void write_file(const fs::path& path, const std::string& contents) {
  std::error_code ignored;  // whatever fails here fails again below, with a reason
  fs::create_directories(path.parent_path(), ignored);
  const fs::file_status status = fs::symlink_status(path, ignored);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);  // as /dev/stdout
  const fs::path draft =
      in_place ? path
               : fs::path(path.string() + "." + std::to_string(std::random_device()()) + ".tmp");
  const File file = open_file(draft, "wb");
  if (file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0 &&
      (in_place ||
       (fsync(fileno(file.get())) == 0 && std::rename(draft.c_str(), path.c_str()) == 0))) {
    return;
  }
  const std::string reason = std::strerror(errno);
  if (!in_place) fs::remove(draft, ignored);
  throw InputError("cannot write " + path.string() + ": " + reason);
}

FolderLock::FolderLock(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0)
    throw InputError("cannot open " + folder.string() + ": " + std::strerror(errno));
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace fusecheck
