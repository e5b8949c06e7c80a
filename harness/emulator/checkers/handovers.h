// Order that comes about through memory, as the PTX manual's memory model has it. A strong write
// carries what its thread has released, and an acquire gets only what the write that it read
// carries. Atomics pass on what they overwrite.
#pragma once

#include <unordered_map>

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// The two halves of a fence. A barrier passes on what either has done.
void acquire_fence(Warp& warp, Scope scope);
void release_fence(Warp& warp, Scope scope);

// Shared memory has no caches, so a flag or a lock there orders with no fence.
void hand_over_in_shared(Warp& warp, const Mode& mode, const Access& access);

class Handovers {
 public:
  void clear();

  // For an access of global memory that polls or signals.
  void hand_over(Warp& warp, const Mode& mode, const Access& access, uint64_t allocation);

  // Whether a chain in the clock has carried an access of either actor. `unacquired` also counts
  // what has been read with no acquire, which is enough for an access that passes the caches by.
  bool carried(const Clock& known, std::array<Actor, 2> actors, uint32_t time,
               bool unacquired) const;

 private:
  struct Step {
    uint32_t covers;  // the actor's accesses up to this time
    uint32_t time;
  };

  // Writes to one place, each of which passes on the one before. A clock with an entry for each of
  // a grid's blocks would make a counter quadratic, so a reader only notes when it has read.
  struct Chain {
    std::unordered_map<Actor, std::vector<Step>> history;
    std::vector<Actor> links;  // the other chains among those actors
    Actor last_writer{};
    uint32_t last_write = 0;
    mutable uint32_t search = 0;  // that has come by last, and up to which time
    mutable uint32_t searched = 0;

    uint32_t covered(Actor actor, uint32_t time) const;
    void add(const Clock& message, uint32_t now);
  };

  // An address or an allocation, as the threads of one scope see it.
  struct Key {
    uint64_t address;
    uint64_t threads;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const { return key.address ^ key.threads << 40U; }
  };

  // Once atomics scatter over an allocation, its addresses are no longer told apart.
  struct Whole {
    uint32_t chain = 0;
    bool scattered = false;
  };

  uint32_t add_chain();
  void read(Warp& warp, const Mode& mode, const Access& access, Key whole, Scope scope);
  void write(const Warp& warp, const Mode& mode, const Access& access, Key whole, Scope scope);

  std::vector<Chain> chains_;
  std::unordered_map<Key, uint32_t, Hash> of_address_;
  std::unordered_map<Key, Whole, Hash> of_allocation_;
  mutable uint32_t searches_ = 0;
};

}  // namespace fusecheck::emulator
