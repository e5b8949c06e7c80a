// CUDA graphs: work that is recorded and not done, and its replays.
#pragma once

#include <memory>

#include "harness/emulator/checkers/streams.h"

namespace fusecheck::emulator {

// It owns all that it needs but the memory that it works on.
using Work = std::function<void(Streams::Handle stream)>;

struct Graph {
  // Work, or else the record of an event or a wait for it.
  struct Step {
    Streams::Handle stream = 0;
    Work work;
    Streams::Handle event = 0;
    bool waits = false;
  };

  Streams::Handle origin = 0;
  std::vector<Step> steps;
  std::vector<Streams::Handle> ends;          // events that a replay waits for last
  std::vector<std::shared_ptr<void>> memory;  // that was allocated while it was recorded

  // Its branches get streams of their own, so that they are checked as the recorded ones would be.
  void replay(Streams& streams, Streams::Handle stream) const;
};

class Capture {
 public:
  using Handle = Streams::Handle;

  // A `relaxed` one allows calls such as cudaMalloc.
  Capture(Handle origin, bool relaxed);

  bool records(Handle stream) const { return known_.contains(stream); }
  void add(Handle stream, Work work);
  // Both say whether it has taken the event for itself.
  bool record(Handle event, Handle stream);
  bool wait(Handle stream, Handle event);
  bool has_event(Handle event) const { return events_.contains(event); }
  // Host memory that each replay reads or writes again.
  void note_host_memory(const void* address) { host_addresses_.push_back(address); }

  // The first of these spoils the recording.
  void refuse(const std::string& what);
  // Refuses a branch that has not been joined.
  void end();
  // Whether it uses a local variable of a function that has returned since.
  bool uses_dead_stack() const;

  const bool is_relaxed;
  std::string refusal;
  Graph graph;

 private:
  using Clock = std::map<Handle, uint64_t>;

  std::map<Handle, Clock> known_;  // for each stream that takes part, how much work it follows
  std::map<Handle, Clock> events_;
  std::vector<const void*> host_addresses_;
};

}  // namespace fusecheck::emulator
