#include "harness/worker/process.h"

#include <fcntl.h>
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

Process::Process(const std::vector<std::string>& command, const Environment& environment)
    : Process(
          [&](int socket, int page, int log) {
            return spawn(command, environment,
                         {{STDERR_FILENO, kNoticeFd},
                          {-1, STDIN_FILENO},
                          {log, STDOUT_FILENO},
                          {log, STDERR_FILENO},
                          {socket, kSocketFd},
                          {page, kProgressFd}});
          },
          socket_pair()) {}

Process::Process(Starter& starter)
    : Process(std::bind_front(&Starter::start, &starter), socket_pair()) {}

Process::Process(int socket, int progress_page)
    : socket_(socket),
      log_(memfd_create("fusecheck-log", MFD_CLOEXEC)),
      progress_(&map_progress(progress_page)) {}

Process::Process(const std::function<pid_t(int, int, int)>& start, std::array<int, 2> sockets)
    : socket_(sockets[0]), log_(memfd_create("fusecheck-log", MFD_CLOEXEC)) {
  const Descriptor theirs(sockets[1]);
  const Descriptor page(memfd_create("fusecheck-progress", MFD_CLOEXEC));
  // A mapping shares all of the page that the file ends in, and `ulimit -f` may allow few bytes.
  static_assert(sizeof(Progress) <= 4096);
  checked(ftruncate(page.get(), 1));
  checked(fcntl(log_.get(), F_SETFL, O_APPEND));
  pid_ = start(theirs.get(), page.get(), log_.get());
  progress_ = &map_progress(page.get());
}

Process::~Process() {
  if (pid_ != 0) end_group(pid_);
  munmap(progress_, sizeof(Progress));
}

void Process::lower_priority() const {
  if (pid_ != 0) setpriority(PRIO_PGRP, pid_, 15);
}

void Process::hang_up() {
  shutdown(socket_.get(), SHUT_RDWR);
  for (int waited = 0; waited < 1000 && pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) == 0; ++waited)
    usleep(10'000);
}

std::string Process::take_log() {
  constexpr size_t most = 4096;
  std::string text = end_of_log(log_.get(), most);
  if (text.empty()) return text;
  checked(ftruncate(log_.get(), 0));
  return text;
}

}  // namespace fusecheck
