// What the processes of an audited command tell the driver.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <string>

namespace fusecheck {

// The driver's folder, in which it listens.
constexpr const char* kAuditVariable = "FUSECHECK_AUDIT";
// The warp instructions that one launch may take.
constexpr const char* kAuditBudgetVariable = "FUSECHECK_AUDIT_BUDGET";
constexpr const char* kAuditSocket = "/socket";

// A socket's path must be short, so this one goes through an open descriptor of the folder.
inline sockaddr_un audit_socket_in(int folder) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("/proc/self/fd/" + std::to_string(folder) + kAuditSocket)
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

// Each is the one packet of a connection, and each field ends in a zero byte.
struct AuditEvent {
  static constexpr const char* kRan = "ran";  // the message is a number of launches
  static constexpr const char* kUnchecked = "unchecked";
  static constexpr const char* kRepeated = "repeated";  // a launch did not have to run again
  static constexpr const char* kUnsupported = "unsupported";
  static constexpr const char* kHandled = "handled";  // takes a refused launch back
  static constexpr const char* kReachesHost = "host";

  std::string what;  // one of the above, or a kind of finding
  std::string message;
  std::string source;
  std::string other_source;
  std::string access;  // "read" or "write" for one out of bounds, or kReachesHost
  std::string operation;
  std::string kernel;
  std::string phase;
  std::string test;
};

inline constexpr std::array kAuditFields{
    &AuditEvent::what,         &AuditEvent::message, &AuditEvent::source,
    &AuditEvent::other_source, &AuditEvent::access,  &AuditEvent::operation,
    &AuditEvent::kernel,       &AuditEvent::phase,   &AuditEvent::test};

}  // namespace fusecheck
