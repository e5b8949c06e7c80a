// Strong accesses that conflict with no order. They are no data race, and no other value may be put
// in their place, so each pair is tried the other way round by really holding a warp back.
#pragma once

#include <map>

#include "harness/emulator/checkers/suspects.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

class Contention {
 public:
  void begin_run(std::optional<Hold> hold) {
    *this = {};
    hold_ = hold;
  }
  void begin_launch() { pairs_.clear(); }

  // A few conflicts stand for all those of two instructions. Gives the place for the number of its
  // suspect if this is to be one of them. The place may hold that of one which it replaces.
  std::optional<size_t>* choose(const Visit& earlier, const Visit& later, uint64_t seed);

  // Before a strong access, which would get the time after `now`.
  bool holds_back(const Warp& warp, uint32_t now);

  // Of an atomic that has changed a value and returned the old one.
  void note_turn(uint32_t thread, uint64_t old);
  // Two runs in which this differs have taken tickets or locks in another order.
  uint64_t turns = 0;

 private:
  struct Pair {
    uint64_t seen = 0;
    uint32_t last_time = 0;  // of the earlier access
    std::array<std::optional<size_t>, 3> suspects;
  };

  std::map<std::pair<uint32_t, uint32_t>, Pair> pairs_;  // by their pcs
  std::optional<Hold> hold_;
  std::optional<uint64_t> held_since_;  // in warp instructions
  uint32_t turns_left_ = 0;
};

}  // namespace fusecheck::emulator
