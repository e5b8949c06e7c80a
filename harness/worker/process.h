// A child process that the driver talks to, and that ends with its owner.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include "harness/worker/protocol.h"
#include "harness/worker/spawn.h"

namespace fusecheck {

// Two ends that keep messages apart.
std::array<int, 2> socket_pair();

class Descriptor {
 public:
  // Takes a system call's result, and throws if it is an error.
  explicit Descriptor(int descriptor);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

class Process {
 public:
  Process(const std::vector<std::string>& command, const Environment& environment);
  // Stands for a process that is already there, and has handed down its socket and its page.
  Process(int socket, int progress_page);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int socket() const { return socket_.get(); }
  Progress& progress() const { return *progress_; }
  void lower_priority() const;
  // Closes the socket, and gives the process some seconds to end.
  void hang_up();
  // The end of what it has printed since the last call.
  std::string take_log();

 private:
  Process(const std::vector<std::string>& command, const Environment& environment,
          std::array<int, 2> sockets);

  Descriptor socket_;
  Descriptor log_;
  Progress* progress_ = nullptr;
  pid_t pid_ = 0;
};

}  // namespace fusecheck
