#include "harness/worker/remote_wire.h"

#include <sys/socket.h>
#include <unistd.h>

namespace fusecheck {
namespace {

constexpr uint64_t kMaxFrameBytes = uint64_t{4} << 30U;

bool send_all(int socket, std::span<const std::byte> bytes, int flags) {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | flags));
    if (sent < 0) return false;
    bytes = bytes.subspan(sent);
  }
  return true;
}

bool receive_all(int socket, std::span<std::byte> bytes, const std::function<void()>& wait) {
  while (!bytes.empty()) {
    if (wait) wait();
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket, bytes.data(), bytes.size(), 0));
    if (got <= 0) return false;
    bytes = bytes.subspan(got);
  }
  return true;
}

}  // namespace

bool send_frame(int socket, std::string_view bytes) {
  const uint64_t size = bytes.size();
  return send_all(socket, std::as_bytes(std::span(&size, 1)), MSG_MORE) &&
         send_all(socket, std::as_bytes(std::span(bytes)), 0);
}

std::optional<std::string> receive_frame(int socket, const std::function<void()>& wait) {
  uint64_t size = 0;
  if (!receive_all(socket, std::as_writable_bytes(std::span(&size, 1)), wait) ||
      size > kMaxFrameBytes)
    return std::nullopt;
  std::string bytes(size, '\0');
  if (!receive_all(socket, std::as_writable_bytes(std::span(bytes)), wait)) return std::nullopt;
  return bytes;
}

}  // namespace fusecheck
