#include "harness/worker/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

namespace fusecheck {
namespace {

bool hung_up(const pollfd& socket) {
  return (socket.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

// Returns the child's wait status. The child is killed if the driver goes first.
int wait_for(pid_t child, int socket, int life_line) {
  std::array<pollfd, 2> watched{{{socket, 0, 0}, {life_line, 0, 0}}};
  int status = 0;
  // The time limit is for a child whose own children keep its life line open.
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (poll(watched.data(), watched.size(), 100) <= 0) continue;
    if (hung_up(watched[0])) kill(child, SIGKILL);
    waitpid(child, &status, 0);
    break;
  }
  return status;
}

}  // namespace

void supervise(int socket, Progress& progress, const std::function<pid_t()>& fork,
               const std::function<void()>& serve) {
  // Shrinking a crash would otherwise write a hundred core files.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (bool due = !progress.greeted;; due = false) {
    pollfd request{socket, POLLIN, 0};
    if (!due && poll(&request, 1, -1) <= 0) continue;
    if (hung_up(request)) return;

    std::array<int, 2> life_line{};
    const pid_t child = pipe2(life_line.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot fork a worker");
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      progress.pid = getpid();
      progress.compiling = progress.delegate = 0;
      serve();
      _exit(0);
    }
    close(life_line[1]);
    const int status = wait_for(child, socket, life_line[0]);
    close(life_line[0]);
    progress.pid = 0;
    send(socket, Reply{progress.request, Died{status}});
  }
}

}  // namespace fusecheck
