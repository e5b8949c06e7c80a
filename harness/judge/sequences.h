// The other calls around a case's own, which show what a kernel keeps from one call to the next.
#pragma once

#include "harness/judge/truth.h"

namespace fusecheck {

// Calls the kernel, unjudged, with dense arguments, other values, and one size changed by `step` if
// that is allowed. Returns whether the device is still usable.
bool call_neighbour(const Trial& trial, const Case& subject, int64_t step);

// The same arguments with other values, if those fit their layouts.
std::optional<Inputs> with_earlier_values(const Trial& trial, const Case& subject);

// After a call that has passed: records forward in a graph, makes a larger call, and replays.
std::optional<Symptom> try_replay(const Trial& trial, const Truth& truth, Tolerance& tolerance);

// For a call that has returned memory from an earlier one: a symptom if a later call changes an
// output that the caller still holds.
std::optional<Symptom> try_held_outputs(const Trial& trial, const Truth& truth);

}  // namespace fusecheck
