#include "cli/command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "harness/common/error.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace {

constexpr int kCommandPollMilliseconds = 20;
constexpr int kPollsAfterInterrupt = 100;

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start_command(std::vector<std::string>& words, const Environment& environment) {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!environment.contains({*entry, std::strcspn(*entry, "=")})) settings.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment)
    settings.push_back(fmt::format("{}={}", name, value));

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // In a group of its own, it would be stopped for reading the terminal.
  if (isatty(STDIN_FILENO) != 0)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0].c_str(), &actions, &attributes,
                                 null_terminated(words).data(), null_terminated(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw InputError("cannot run " + words[0] + ": " + std::strerror(error));
  return pid;
}

}  // namespace

int run_command(std::vector<std::string> words, const Environment& environment,
                const std::atomic<bool>& interrupted) {
  const pid_t pid = start_command(words, environment);
  watch_group(pid);
  int status = W_EXITCODE(0, SIGINT);
  for (int polls = 0; waitpid(pid, &status, WNOHANG) == 0 && polls < kPollsAfterInterrupt;) {
    if (interrupted && polls++ == 0) kill(-pid, SIGINT);
    poll(nullptr, 0, kCommandPollMilliseconds);
  }
  end_group(pid);
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  if (!interrupted)
    fmt::print(stderr, "fusecheck: {} was ended by a signal: {}\n", words[0],
               strsignal(WTERMSIG(status)));
  return 128 + WTERMSIG(status);
}

}  // namespace fusecheck
