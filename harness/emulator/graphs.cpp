#include "harness/emulator/graphs.h"

#include <pthread.h>

namespace fusecheck::emulator {
namespace {

// No handle that the runtime gives out has this bit.
constexpr Streams::Handle kInGraph = uintptr_t{1} << 62U;

}  // namespace

void Graph::replay(Streams& streams, Streams::Handle stream) const {
  for (const Step& step : steps) {
    const Streams::Handle on = step.stream == origin ? stream : step.stream | kInGraph;
    if (step.work) {
      const Streams::OnDevice working(streams);
      step.work(on);
    } else if (step.waits) {
      streams.wait(on, step.event | kInGraph);
    } else {
      streams.record(step.event | kInGraph, on);
    }
  }
  for (const Streams::Handle event : ends) streams.wait(stream, event | kInGraph);
}

Capture::Capture(Handle origin, bool relaxed)
    : is_relaxed(relaxed), graph{origin}, known_{{origin, {}}} {}

void Capture::add(Handle stream, Work work) {
  ++known_[stream][stream];
  graph.steps.push_back({stream, std::move(work)});
}

bool Capture::record(Handle event, Handle stream) {
  events_.erase(event);
  if (!records(stream)) return false;
  events_[event] = known_[stream];
  graph.steps.push_back({.stream = stream, .event = event});
  return true;
}

bool Capture::wait(Handle stream, Handle event) {
  if (!has_event(event)) return false;
  Clock& known = known_[stream];
  for (const auto& [other, done] : events_[event]) known[other] = std::max(known[other], done);
  graph.steps.push_back({.stream = stream, .event = event, .waits = true});
  return true;
}

void Capture::refuse(const std::string& what) {
  if (refusal.empty()) refusal = what;
}

void Capture::end() {
  for (auto& [stream, known] : known_) {
    if (known_[graph.origin][stream] < known[stream])
      refuse("it leaves work on another stream, which the recorded one does not wait for");
  }
}

bool Capture::uses_dead_stack() const {
  pthread_attr_t attributes;
  if (host_addresses_.empty() || pthread_getattr_np(pthread_self(), &attributes) != 0) return false;
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  const void* top = __builtin_frame_address(0);
  return std::ranges::any_of(
      host_addresses_, [&](const void* address) { return address >= lowest && address < top; });
}

}  // namespace fusecheck::emulator
