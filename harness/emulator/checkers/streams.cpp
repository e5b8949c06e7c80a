#include "harness/emulator/checkers/streams.h"

#include <utility>

namespace fusecheck::emulator {
namespace {

template <class Clock>
void join(Clock& into, const Clock& other) {
  for (const auto& [stream, done] : other) into[stream] = std::max(into[stream], done);
}

std::string name_of(Streams::Handle stream) {
  return stream == 0 ? "the default stream" : "a stream of its own";
}

}  // namespace

void Streams::begin_call(Handle caller) {
  *this = {};
  caller_ = caller;
  streams_[caller][caller] = 1;  // the work that made the arguments
}

std::optional<std::string> Streams::end_call() {
  if (!caller_) return std::nullopt;
  Clock& known = clock_of(*caller_);
  for (const auto& [stream, what] : last_work_) {
    if (problem_ || known[stream] >= streams_[stream][stream]) continue;
    problem_ =
        what + " runs on " + name_of(stream) + ", which the caller's stream does not wait for";
  }
  caller_.reset();
  return std::exchange(problem_, std::nullopt);
}

Streams::Clock& Streams::clock_of(Handle stream) {
  Clock& clock = streams_[stream];
  join(clock, host_);
  return clock;
}

void Streams::work(Handle stream, const std::string& what, bool touches_argument) {
  if (!caller_ || stream == *caller_) return;
  Clock& clock = clock_of(stream);
  ++clock[stream];
  last_work_[stream] = what;
  if (touches_argument && clock[*caller_] == 0 && !problem_) {
    problem_ = what + " runs on " + name_of(stream) +
               ", without waiting for the caller's stream, which makes its arguments";
  }
}

void Streams::record(Handle event, Handle stream) { events_[event] = clock_of(stream); }
void Streams::wait(Handle stream, Handle event) { join(clock_of(stream), events_[event]); }
void Streams::synchronize_stream(Handle stream) {
  host_waited = host_waited || stream == caller_;
  join(host_, clock_of(stream));
}
void Streams::synchronize_event(Handle event) { join(host_, events_[event]); }

void Streams::synchronize_device() {
  host_waited = true;
  for (const auto& [stream, clock] : streams_) join(host_, clock);
}

}  // namespace fusecheck::emulator
