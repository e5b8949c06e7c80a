// The other calls around a case's own, which show what a kernel keeps from one call to the next.
#pragma once

#include <deque>

#include "harness/judge/truth.h"

namespace fusecheck {

// Makes the calls of a case's history, unjudged, and holds their results as a caller may.
class EarlierCalls {
 public:
  EarlierCalls(const Trial& trial, const Case& subject);

  // A symptom if a later call has changed one of those results.
  std::optional<Symptom> find_overwritten() const;

 private:
  struct Held {
    Truth truth;
    std::shared_ptr<KernelCall> call;  // null if it has failed
    Results results;
  };
  std::deque<Held> held_;
};

// If the case's history says so, gives its `inout` arguments what the earlier call leaves in them.
void carry_state(const Trial& trial, Inputs& inputs);

// The same arguments with other values, if those fit their layouts.
std::optional<Inputs> with_earlier_values(const Trial& trial, const Case& subject);

// After a call that has passed: records forward in a graph, makes a larger call, and replays.
std::optional<Symptom> try_replay(const Trial& trial, const Truth& truth, Tolerance& tolerance);

}  // namespace fusecheck
