// What a driver and its worker say to each other: packets on a socket, and a page of shared
// memory that still tells what the worker was doing when it can no longer speak.
#pragma once

#include "harness/judge/request.h"

namespace fusecheck {

// The descriptors that a worker inherits.
constexpr int kSocketFd = 3;
constexpr int kProgressFd = 4;
constexpr int kNoticeFd = 5;  // the driver's stderr; the worker's own goes to a log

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
