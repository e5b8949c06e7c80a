// Checks the order of a call's work: after the arguments were made on the caller's stream, before
// the results are used there, and among its own streams. All work is in fact done when it is
// issued.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "harness/emulator/checkers/footprint.h"
#include "harness/emulator/launch.h"

namespace fusecheck::emulator {

class Streams {
 public:
  using Handle = uintptr_t;
  static constexpr Handle kPerThread = 2;

  void begin_call(Handle caller);
  // What was not ordered since then, if anything.
  std::optional<std::string> end_call();
  bool is_in_call() const { return caller_.has_value(); }
  bool has_launched() const { return has_launched_; }

  // Such a stream and the default one wait for each other.
  void add_blocking(Handle stream) { blocking_.insert(stream); }

  void work(Handle stream, const std::string& what, const Footprint& footprint,
            const AddressMap& memory);
  // After the work of a launch.
  void note_launch(Handle stream) {
    last_launch_ = stream;
    has_launched_ = true;
  }
  // After the work of an operator that a GPU does in a kernel.
  void note_operator(Handle stream) { last_operator_ = stream; }
  // Says what a programmatic dependent launch starts before the end of.
  void find_overlap(Launch& launch) const;
  void forget_allocation(uint64_t start);

  void record(Handle event, Handle stream);
  void wait(Handle stream, Handle event);
  // The host waits, so that all that it issues later comes after.
  void synchronize_stream(Handle stream);
  void synchronize_event(Handle event);
  void synchronize_device();

  // While the caller's stream is recorded into a graph, and the first thing that this forbids.
  bool capturing = false;
  std::string refused_in_capture;
  void refuse_in_capture(const std::string& what);

 private:
  // For each stream, how much of its work is known to be done.
  using Clock = std::map<Handle, uint64_t>;
  struct Work {
    uint64_t number;
    std::string what;
    Footprint footprint;
  };

  Clock& clock_of(Handle stream);
  void find_conflict(Handle stream, const Work& work, const AddressMap& memory);
  void end_overlap();

  std::set<Handle> blocking_{kPerThread};
  std::optional<Handle> caller_;
  std::map<Handle, Clock> streams_;
  std::map<Handle, Clock> events_;
  std::map<Handle, std::deque<Work>> works_;  // the latest of each stream
  Clock host_;
  bool untouched_ = false;  // nothing has been issued in this call
  bool has_launched_ = false;
  std::optional<Handle> last_launch_;
  std::optional<Handle> last_operator_;
  std::optional<std::string> problem_;
};

}  // namespace fusecheck::emulator
