#include "harness/emulator/checkers/streams.h"

#include <utility>

namespace fusecheck::emulator {
namespace {

constexpr size_t kMaxKeptWork = 256;
constexpr uint64_t kCachedUnit = 512;  // PyTorch rounds sizes up to it

template <class Clock>
void join(Clock& into, const Clock& other) {
  for (const auto& [stream, done] : other) into[stream] = std::max(into[stream], done);
}

std::string name_of(Streams::Handle stream) {
  if (StreamHandles::is_per_thread(stream)) return "the thread's default stream";
  return StreamHandles::is_default(stream) ? "the default stream" : "a stream of its own";
}

// Whether some byte is in both for certain. Two streams may well take turns in one range.
bool collide(const Extent& a, const Extent& b) {
  const auto covers_some = [](const Extent& writer, const Extent& other) {
    const auto is_met = [&](const Run& run) { return writer.meets(run); };
    return writer.writes &&
           (is_met({other.begin, other.begin + 1}) || is_met({other.end - 1, other.end}) ||
            std::ranges::any_of(other.runs, is_met));
  };
  return a.allocation == b.allocation && (a.writes || b.writes) && !(a.atomic && b.atomic) &&
         (a.begin == b.begin || a.end == b.end || covers_some(a, b) || covers_some(b, a));
}

}  // namespace

Streams::OnDevice::OnDevice(Streams& streams) : streams_(streams) {
  if (streams_.on_device_++ > 0) return;
  if (const auto problem = streams_.host_memory.enter_device()) streams_.report(*problem);
}

Streams::OnDevice::~OnDevice() {
  if (--streams_.on_device_ == 0) streams_.host_memory.leave_device();
}

void Streams::report(const std::string& problem) {
  if (on_problem) {
    on_problem(problem);
  } else if (!problem_) {
    problem_ = problem;
  }
}

void Streams::begin_call(Handle caller) {
  Streams fresh;
  fresh.handles = std::move(handles);
  fresh.suspects_host = std::move(suspects_host);
  *this = std::move(fresh);
  caller_ = caller = StreamHandles::distinct(caller);
  untouched_ = true;
  streams_[caller][caller] = 1;  // the work that made the arguments
}

std::optional<std::string> Streams::end_call() {
  if (!caller_) return std::nullopt;
  Clock& known = clock_of(*caller_);
  for (const auto& [stream, works] : works_) {
    // No result comes from another device but through a copy, which the caller's stream waits for.
    if (problem_ || known[stream] >= works.back().number || handles.are_apart(*caller_, stream))
      continue;
    problem_ = works.back().what + " runs on " + name_of(stream) +
               ", which the caller's stream does not wait for";
  }
  caller_.reset();
  synchronize_all();
  return std::exchange(problem_, std::nullopt);
}

Streams::Clock& Streams::clock_of(Handle stream) {
  stream = StreamHandles::distinct(stream);
  Clock& clock = streams_[stream];
  join(clock, host_);
  for (const auto& [other, done] : streams_) {
    if (handles.wait_for_each_other(stream, other)) join(clock, done);
  }
  return clock;
}

void Streams::find_conflict(Handle stream, const Work& work, const AddressMap& memory) {
  Clock& known = streams_[stream];
  for (const Extent& extent : work.footprint) {
    const Range* range = memory.find(extent.allocation);
    if (range == nullptr) continue;
    if (range->argument && caller_ && known[*caller_] == 0) {
      return report(work.what + " runs on " + name_of(stream) +
                    ", without waiting for the caller's stream, which makes its arguments");
    }
    for (const auto& [other, works] : works_) {
      for (auto earlier = works.rbegin(); earlier != works.rend() && earlier->number > known[other];
           ++earlier) {
        if (std::ranges::none_of(earlier->footprint,
                                 [&](const Extent& used) { return collide(used, extent); }))
          continue;
        return report(work.what + (extent.writes ? " writes " : " reads ") + range->name +
                      ", without waiting for " + earlier->what +
                      ", which uses it on another stream");
      }
    }
  }
}

void Streams::find_reuse(Handle stream, const Work& work) {
  std::erase_if(freed_, [&](const Freed& freed) {
    return streams_[freed.allocation.stream][freed.use.stream] >= freed.use.number;
  });
  for (const Freed& freed : freed_) {
    const auto may_be_it = [&](const Extent& extent) {
      const auto made = cached_.find(extent.allocation);
      return extent.writes && made != cached_.end() && made->second.stream == stream &&
             made->second.number > freed.allocations &&
             made->second.bytes <= freed.allocation.bytes;
    };
    if (freed.allocation.stream != stream || std::ranges::none_of(work.footprint, may_be_it))
      continue;
    return report(work.what +
                  " writes a new tensor, which may have the bytes of a freed one that " +
                  freed.use.what + " still uses on another stream; record_stream would keep them");
  }
}

void Streams::note_host_memory(Handle stream, const Work& work, const AddressMap& memory) {
  for (const Extent& extent : work.footprint) {
    const Range* range = memory.find(extent.allocation);
    if (range == nullptr || !range->on_host) continue;
    // The host may learn from such a flag that the work is done.
    if (extent.atomic && extent.writes) return synchronize_stream(stream);
    if (!extent.atomic)
      host_memory.add({stream, work.number, work.what}, extent, *range, suspects_host);
  }
}

void Streams::work(Handle stream, const std::string& what, const Footprint& footprint,
                   const AddressMap& memory) {
  end_overlap();
  if (!caller_ && !on_problem) return;
  stream = StreamHandles::distinct(stream);
  Work work{++clock_of(stream)[stream], what, footprint};
  find_conflict(stream, work, memory);
  find_reuse(stream, work);
  note_host_memory(stream, work, memory);
  std::deque<Work>& kept = works_[stream];
  kept.push_back(std::move(work));
  if (kept.size() > kMaxKeptWork) kept.pop_front();
}

void Streams::find_overlap(Launch& launch) const {
  using enum Launch::Overlaps;
  const Handle stream = StreamHandles::distinct(launch.stream);
  launch.overlaps = last_launch_ == stream ? last_launch : other_work;
  if (untouched_ && caller_ == stream) launch.overlaps = callers_work;
  if (const auto works = works_.find(stream); works != works_.end() && last_operator_ == stream)
    launch.overlapped = works->second.back().footprint;
}

void Streams::end_overlap() {
  untouched_ = false;
  last_launch_.reset();
  last_operator_.reset();
}

void Streams::note_cached(uint64_t start, uint64_t bytes, Handle stream) {
  cached_[start] = {StreamHandles::distinct(stream), (bytes + kCachedUnit - 1) / kCachedUnit,
                    ++allocations_};
}

void Streams::note_recorded_use(uint64_t start, Handle stream) {
  if (const auto known = cached_.find(start); known != cached_.end())
    known->second.recorded.insert(StreamHandles::distinct(stream));
}

void Streams::forget_allocation(uint64_t start) {
  host_memory.forget(start);
  const auto cached = cached_.extract(start);
  for (auto& [stream, works] : works_) {
    const Work* last = nullptr;
    for (Work& work : works) {
      if (std::erase_if(work.footprint,
                        [&](const Extent& extent) { return extent.allocation == start; }) > 0)
        last = &work;
    }
    if (last == nullptr || !cached || stream == cached.mapped().stream ||
        cached.mapped().recorded.contains(stream))
      continue;
    freed_.push_back({cached.mapped(), allocations_, {stream, last->number, last->what}});
    if (freed_.size() > kMaxKeptWork) freed_.pop_front();
  }
}

void Streams::record(Handle event, Handle stream) { events_[event] = clock_of(stream); }

void Streams::wait(Handle stream, Handle event) {
  end_overlap();
  join(clock_of(stream), events_[event]);
}

void Streams::note_host_wait(const Clock& known) {
  const OnDevice waiting(*this);
  end_overlap();
  join(host_, known);
  host_memory.retire(
      [&](const HostMemory::Work& work) { return work.number <= host_[work.stream]; });
  std::erase_if(freed_,
                [&](const Freed& freed) { return freed.use.number <= host_[freed.use.stream]; });
  // A program may make a stream for each step, and nothing can race with what it has waited for.
  std::erase_if(
      works_, [&](const auto& entry) { return entry.second.back().number <= host_[entry.first]; });
}

void Streams::synchronize_stream(Handle stream) { note_host_wait(clock_of(stream)); }

void Streams::synchronize_event(Handle event) { note_host_wait(events_[event]); }

void Streams::synchronize_device() {
  if (!caller_) return synchronize_all();  // an audited command has one device
  Clock all;
  for (const auto& [stream, clock] : streams_) {
    if (handles.may_be_on(stream, current_ordinal())) join(all, clock);
  }
  note_host_wait(all);
}

void Streams::synchronize_all() {
  Clock all;
  for (const auto& [stream, clock] : streams_) join(all, clock);
  note_host_wait(all);
  if (caller_) return;
  streams_.clear();
  events_.clear();
  host_.clear();
}

}  // namespace fusecheck::emulator
