#include "harness/worker/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "harness/common/error.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace {

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  return result;
}

}  // namespace

std::array<int, 2> socket_pair() {
  std::array<int, 2> sockets{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()));
  return sockets;
}

// Moved above the numbers that a worker inherits, so that handing one over cannot clobber another.
Descriptor::Descriptor(int descriptor)
    : descriptor_(checked(fcntl(checked(descriptor), F_DUPFD_CLOEXEC, kNoticeFd + 1))) {
  close(descriptor);
}

Descriptor::~Descriptor() { close(descriptor_); }

Process::Process(const std::vector<std::string>& command, const std::string& setting)
    : Process(command, setting, socket_pair()) {}

Process::Process(int socket, int progress_page)
    : socket_(socket),
      log_(memfd_create("fusecheck-log", MFD_CLOEXEC)),
      progress_(&map_progress(progress_page)) {}

Process::Process(const std::vector<std::string>& command, const std::string& setting,
                 std::array<int, 2> sockets)
    : socket_(sockets[0]), log_(memfd_create("fusecheck-log", MFD_CLOEXEC)) {
  const Descriptor theirs(sockets[1]);
  const Descriptor page(memfd_create("fusecheck-progress", MFD_CLOEXEC));
  checked(ftruncate(page.get(), sizeof(Progress)));
  checked(fcntl(log_.get(), F_SETFL, O_APPEND));
  progress_ = &map_progress(page.get());

  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  std::vector<char*> environment{const_cast<char*>(setting.c_str())};
  const std::string name = setting.substr(0, setting.find('=') + 1);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(name)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, kNoticeFd);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, log_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log_.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), kSocketFd);
  posix_spawn_file_actions_adddup2(&actions, page.get(), kProgressFd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    munmap(progress_, sizeof(Progress));
    throw InputError("cannot start " + command[0] + ": " + std::strerror(error));
  }
  watch_group(pid_);
}

Process::~Process() {
  if (pid_ != 0) end_group(pid_);
  munmap(progress_, sizeof(Progress));
}

void Process::lower_priority() const { setpriority(PRIO_PGRP, pid_, 15); }

void Process::hang_up() {
  shutdown(socket_.get(), SHUT_RDWR);
  for (int waited = 0; waited < 1000 && waitpid(pid_, nullptr, WNOHANG) == 0; ++waited)
    usleep(10'000);
}

std::string Process::take_log() {
  constexpr off_t most = 4096;
  const off_t size = lseek(log_.get(), 0, SEEK_END);
  if (size <= 0) return "";
  std::string text(std::min(size, most), '\0');
  text.resize(
      std::max<ssize_t>(pread(log_.get(), text.data(), text.size(), size - std::ssize(text)), 0));
  checked(ftruncate(log_.get(), 0));
  return text;
}

}  // namespace fusecheck
