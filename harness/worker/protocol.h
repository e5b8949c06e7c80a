// What a driver and its worker say to each other: packets on a socket, and a page of shared
// memory that still tells what the worker was doing when it can no longer speak.
#pragma once

#include <atomic>

#include "harness/cases/space.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

// The descriptors that a worker inherits.
constexpr int kSocketFd = 3;
constexpr int kProgressFd = 4;
constexpr int kNoticeFd = 5;  // the driver's stderr; the worker's own goes to a log

enum class Phase : uint8_t { starting, reference, forward, backward, between };
constexpr auto names_of(Phase /*tag*/) {
  return std::array{"starting", "reference", "forward", "backward", "between"};
}

struct Progress {
  std::atomic<int> pid;
  std::atomic<uint64_t> request;  // the last one that was begun
  std::atomic<Phase> phase;
  std::atomic<uint64_t> heartbeat;
  std::atomic<int> compiling;  // above zero, a long silence is no hang
  std::atomic<bool> greeted;   // the hello has been sent
};

struct Request {
  std::string target;
  Case subject;
  bool survey = false;     // run the reference alone, for its shapes
  bool impatient = false;  // call it a hang sooner; for shrinking, which confirms its result
  bool digest = false;
  bool sample = false;  // run the reference alone, for a script
  bool tf32 = false;    // the kernel is known to use it
  bool traced = false;
  bool thrifty = false;  // the run is long, so a costly check can be rare
  // The fault to plant in the emulator. Zero plants none, and asks where they could go.
  std::optional<uint64_t> mutant;
  uint64_t id = 0;
};

struct Reply {
  enum class Form : uint8_t { hello, outcome, died, error };
  Form form = Form::outcome;
  uint64_t id = 0;
  std::vector<TargetInfo> targets;  // hello
  Outcome outcome;
  int wait_status = 0;  // died
  std::string error;    // the target cannot be used at all
};

// Sending returns false, and receiving nothing, once the other side has gone.
bool send_packet(int socket, std::string_view bytes);
std::optional<std::string> receive_packet(int socket);
bool send(int socket, const Request& request);
bool send(int socket, const Reply& reply);
std::optional<Request> receive_request(int socket);
std::optional<Reply> receive_reply(int socket);

Progress& map_progress(int descriptor);

}  // namespace fusecheck
