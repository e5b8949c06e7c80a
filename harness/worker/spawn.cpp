#include "harness/worker/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstring>

#include "harness/common/error.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t spawn(std::vector<std::string> words, const Environment& environment,
            const std::vector<Redirection>& redirections, const std::string& folder) {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!environment.contains({*entry, std::strcspn(*entry, "=")})) settings.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment)
    settings.emplace_back(name).append("=").append(value);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto [from, to] : redirections) {
    if (from < 0) {
      posix_spawn_file_actions_addopen(&actions, to, "/dev/null", O_RDONLY, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, from, to);
    }
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0].c_str(), &actions, &attributes,
                                 null_terminated(words).data(), null_terminated(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw InputError("cannot run " + words[0] + ": " + std::strerror(error));
  watch_group(pid);
  return pid;
}

void become(std::vector<std::string> words) {
  execvp(words[0].c_str(), null_terminated(words).data());
  throw InputError("cannot run " + words[0] + ": " + std::strerror(errno));
}

std::string end_of_log(int descriptor, size_t bytes) {
  const off_t size = std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0);
  std::string text(std::min<size_t>(size, bytes), '\0');
  if (text.empty()) return text;
  text.resize(
      std::max<ssize_t>(pread(descriptor, text.data(), text.size(), size - std::ssize(text)), 0));
  return text;
}

std::string before_own(const char* variable, const std::string& entry) {
  const char* own = std::getenv(variable);
  return own != nullptr && *own != 0 ? entry + ":" + own : entry;
}

}  // namespace fusecheck
