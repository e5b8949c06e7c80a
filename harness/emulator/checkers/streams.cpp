#include "harness/emulator/checkers/streams.h"

#include <utility>

namespace fusecheck::emulator {
namespace {

constexpr size_t kMaxKeptWork = 256;

template <class Clock>
void join(Clock& into, const Clock& other) {
  for (const auto& [stream, done] : other) into[stream] = std::max(into[stream], done);
}

std::string name_of(Streams::Handle stream) {
  if (stream == Streams::kPerThread) return "the thread's default stream";
  return stream == 0 ? "the default stream" : "a stream of its own";
}

// Whether some byte is in both for certain. Two streams may well take turns in one range.
bool collide(const Extent& a, const Extent& b) {
  const auto covers_an_end = [](const Extent& dense, const Extent& other) {
    const auto holds = [&](uint64_t byte) { return byte >= dense.begin && byte < dense.end; };
    return dense.writes && dense.is_dense() && (holds(other.begin) || holds(other.end - 1));
  };
  return a.allocation == b.allocation && (a.writes || b.writes) && !(a.atomic && b.atomic) &&
         (a.begin == b.begin || a.end == b.end || covers_an_end(a, b) || covers_an_end(b, a));
}

}  // namespace

void Streams::begin_call(Handle caller) {
  auto blocking = std::move(blocking_);
  *this = {};
  blocking_ = std::move(blocking);
  caller_ = caller;
  untouched_ = true;
  streams_[caller][caller] = 1;  // the work that made the arguments
}

std::optional<std::string> Streams::end_call() {
  if (!caller_) return std::nullopt;
  Clock& known = clock_of(*caller_);
  for (const auto& [stream, works] : works_) {
    if (problem_ || known[stream] >= works.back().number) continue;
    problem_ = works.back().what + " runs on " + name_of(stream) +
               ", which the caller's stream does not wait for";
  }
  caller_.reset();
  end_overlap();
  return std::exchange(problem_, std::nullopt);
}

Streams::Clock& Streams::clock_of(Handle stream) {
  Clock& clock = streams_[stream];
  join(clock, host_);
  for (const auto& [other, done] : streams_) {
    if (stream == 0 ? blocking_.contains(other) : other == 0 && blocking_.contains(stream))
      join(clock, done);
  }
  return clock;
}

void Streams::find_conflict(Handle stream, const Work& work, const AddressMap& memory) {
  Clock& known = streams_[stream];
  for (const Extent& extent : work.footprint) {
    const Range* range = memory.find(extent.allocation);
    if (range == nullptr) continue;
    if (range->argument && known[*caller_] == 0) {
      problem_ = work.what + " runs on " + name_of(stream) +
                 ", without waiting for the caller's stream, which makes its arguments";
      return;
    }
    for (const auto& [other, works] : works_) {
      for (auto earlier = works.rbegin(); earlier != works.rend() && earlier->number > known[other];
           ++earlier) {
        if (std::ranges::none_of(earlier->footprint,
                                 [&](const Extent& used) { return collide(used, extent); }))
          continue;
        problem_ = work.what + (extent.writes ? " writes " : " reads ") + range->name +
                   ", without waiting for " + earlier->what + ", which uses it on another stream";
        return;
      }
    }
  }
}

void Streams::work(Handle stream, const std::string& what, const Footprint& footprint,
                   const AddressMap& memory) {
  end_overlap();
  if (!caller_) return;
  Work work{++clock_of(stream)[stream], what, footprint};
  if (!problem_) find_conflict(stream, work, memory);
  std::deque<Work>& kept = works_[stream];
  kept.push_back(std::move(work));
  if (kept.size() > kMaxKeptWork) kept.pop_front();
}

void Streams::find_overlap(Launch& launch) const {
  using enum Launch::Overlaps;
  launch.overlaps = last_launch_ == launch.stream ? last_launch : other_work;
  if (untouched_ && caller_ == launch.stream) launch.overlaps = callers_work;
  if (const auto works = works_.find(launch.stream);
      works != works_.end() && last_operator_ == launch.stream)
    launch.overlapped = works->second.back().footprint;
}

void Streams::end_overlap() {
  untouched_ = false;
  last_launch_.reset();
  last_operator_.reset();
}

void Streams::forget_allocation(uint64_t start) {
  for (auto& [stream, works] : works_) {
    for (Work& work : works)
      std::erase_if(work.footprint,
                    [&](const Extent& extent) { return extent.allocation == start; });
  }
}

void Streams::record(Handle event, Handle stream) { events_[event] = clock_of(stream); }

void Streams::wait(Handle stream, Handle event) {
  end_overlap();
  join(clock_of(stream), events_[event]);
}

void Streams::synchronize_stream(Handle stream) {
  end_overlap();
  if (stream == caller_) refuse_in_capture("it waits for the stream that is being recorded");
  join(host_, clock_of(stream));
}

void Streams::synchronize_event(Handle event) {
  end_overlap();
  join(host_, events_[event]);
}

void Streams::synchronize_device() {
  end_overlap();
  refuse_in_capture("it waits for the stream that is being recorded");
  for (const auto& [stream, clock] : streams_) join(host_, clock);
}

void Streams::refuse_in_capture(const std::string& what) {
  if (capturing && refused_in_capture.empty()) refused_in_capture = what;
}

}  // namespace fusecheck::emulator
