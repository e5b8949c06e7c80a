// Checks the order of a call's work: after the arguments were made on the caller's stream, before
// the results are used there, among its own streams, and with the host. All work is in fact done
// when it is issued.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "harness/emulator/checkers/host_memory.h"
#include "harness/emulator/checkers/stream_handles.h"
#include "harness/emulator/launch.h"

namespace fusecheck::emulator {

class Streams {
 public:
  using Handle = StreamHandles::Handle;

  // While one lives, no host code runs.
  class OnDevice {
   public:
    explicit OnDevice(Streams& streams);
    ~OnDevice();
    OnDevice(const OnDevice&) = delete;
    OnDevice& operator=(const OnDevice&) = delete;

   private:
    Streams& streams_;
  };

  // With this, all of a program's work is followed, and not only a call's.
  std::function<void(const std::string&)> on_problem;
  HostMemory::Suspects suspects_host;
  HostMemory host_memory;
  StreamHandles handles;

  void begin_call(Handle caller);
  // What was not ordered since then, if anything.
  std::optional<std::string> end_call();
  bool is_in_call() const { return caller_.has_value(); }
  bool has_launched() const { return has_launched_; }

  void work(Handle stream, const std::string& what, const Footprint& footprint,
            const AddressMap& memory);
  // After the work of a launch.
  void note_launch(Handle stream) {
    last_launch_ = StreamHandles::distinct(stream);
    has_launched_ = true;
  }
  // After the work of an operator that a GPU does in a kernel.
  void note_operator(Handle stream) { last_operator_ = StreamHandles::distinct(stream); }
  // Says what a programmatic dependent launch starts before the end of.
  void find_overlap(Launch& launch) const;
  // PyTorch's allocator gives freed bytes to the next tensor of the stream that they were made on
  // at once, unless it has been told of the other streams that use them.
  void note_cached(uint64_t start, uint64_t bytes, Handle stream);
  void note_recorded_use(uint64_t start, Handle stream);
  void forget_allocation(uint64_t start);

  void record(Handle event, Handle stream);
  void wait(Handle stream, Handle event);
  // The host waits, so that all that it issues later comes after.
  void synchronize_stream(Handle stream);
  void synchronize_event(Handle event);
  void synchronize_device();  // the current one
  void synchronize_all();

 private:
  // For each stream, how much of its work is known to be done.
  using Clock = std::map<Handle, uint64_t>;
  struct Work {
    uint64_t number;
    std::string what;
    Footprint footprint;
  };

  struct Cached {
    Handle stream = 0;
    uint64_t bytes = 0;
    uint64_t number = 0;  // among all such allocations
    std::set<Handle> recorded;
  };
  // A cached allocation that was freed while another stream may still be using it.
  struct Freed {
    Cached allocation;
    uint64_t allocations = 0;  // by then
    HostMemory::Work use;
  };

  Clock& clock_of(Handle stream);
  void report(const std::string& problem);
  void note_host_wait(const Clock& known);
  void find_reuse(Handle stream, const Work& work);
  void note_host_memory(Handle stream, const Work& work, const AddressMap& memory);
  void find_conflict(Handle stream, const Work& work, const AddressMap& memory);
  void end_overlap();

  std::optional<Handle> caller_;
  std::map<Handle, Clock> streams_;
  std::map<Handle, Clock> events_;
  std::map<Handle, std::deque<Work>> works_;  // the latest of each stream
  Clock host_;
  int on_device_ = 0;
  std::map<uint64_t, Cached> cached_;
  uint64_t allocations_ = 0;
  std::deque<Freed> freed_;
  bool untouched_ = false;  // nothing has been issued in this call
  bool has_launched_ = false;
  std::optional<Handle> last_launch_;
  std::optional<Handle> last_operator_;
  std::optional<std::string> problem_;
};

}  // namespace fusecheck::emulator
