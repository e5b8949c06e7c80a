// A vector clock: for each actor, the time up to which its accesses are known to be done.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fusecheck::emulator {

// Threads are counted over the grid, in whole warps. A unit that works asynchronously, such as the
// copies that signal one mbarrier, counts as a further warp, from this thread on.
constexpr uint32_t kFirstAsyncThread = 1U << 31U;

// What a clock has a time for. The two highest bits are for checkers/handovers.cpp.
enum class Actor : uint32_t {
  first_warp,
  // Not actors, but events whose time is passed on in the same way.
  dependency_wait = 1U << 29U,  // griddepcontrol.wait has returned
  first_chain,                  // all that a chain of strong writes had carried by then is known
};
constexpr Actor warp_of(uint32_t thread) { return Actor{thread / 32}; }
// All the warps of a block, but not its asynchronous units.
constexpr Actor block_from(uint32_t first_thread) { return Actor{first_thread / 32 | 1U << 28U}; }

// It is sparse, and so empty in a kernel that has only barriers for whole blocks.
class Clock {
 public:
  struct Entry {
    Actor actor{};
    uint32_t time = 0;
    uint32_t fenced = 0;  // up to here, a proxy fence has followed too
  };

  Entry of(Actor actor) const {
    const auto entry = std::ranges::lower_bound(entries_, actor, {}, &Entry::actor);
    return entry != entries_.end() && entry->actor == actor ? *entry : Entry{actor};
  }

  void raise(const Entry& to) {
    raise(std::ranges::lower_bound(entries_, to.actor, {}, &Entry::actor), to);
  }
  void raise(Actor actor, uint32_t time) { raise({actor, time}); }

  void join(const Clock& other) {
    auto at = entries_.begin();
    for (const Entry& entry : other.entries_) {
      while (at != entries_.end() && at->actor < entry.actor) ++at;
      at = raise(at, entry);
    }
  }

  void fence() {
    for (Entry& entry : entries_) entry.fenced = entry.time;
  }

  template <class F>
  void erase_if(F holds) {
    std::erase_if(entries_, holds);
  }
  void clear() { entries_.clear(); }
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  using Position = std::vector<Entry>::iterator;

  Position raise(Position at, const Entry& to) {
    if (at == entries_.end() || at->actor != to.actor) return entries_.insert(at, to);
    at->time = std::max(at->time, to.time);
    at->fenced = std::max(at->fenced, to.fenced);
    return at;
  }

  std::vector<Entry> entries_;  // by actor
};

}  // namespace fusecheck::emulator
