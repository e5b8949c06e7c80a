// Checks that a call's work is ordered with the caller's stream: after the arguments were made
// there, and before the results are used there. All work is in fact done when it is issued.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace fusecheck::emulator {

class Streams {
 public:
  using Handle = uintptr_t;

  void begin_call(Handle caller);
  // What was not ordered since then, if anything.
  std::optional<std::string> end_call();

  void work(Handle stream, const std::string& what, bool touches_argument = false);
  void record(Handle event, Handle stream);
  void wait(Handle stream, Handle event);
  // The host waits, so that all that it issues later comes after.
  void synchronize_stream(Handle stream);
  void synchronize_event(Handle event);
  void synchronize_device();

  bool host_waited = false;  // for the caller's stream

 private:
  // For each stream, how much of its work is known to be done.
  using Clock = std::map<Handle, uint64_t>;

  Clock& clock_of(Handle stream);

  std::optional<Handle> caller_;
  std::map<Handle, Clock> streams_;
  std::map<Handle, Clock> events_;
  std::map<Handle, std::string> last_work_;
  Clock host_;
  std::optional<std::string> problem_;
};

}  // namespace fusecheck::emulator
