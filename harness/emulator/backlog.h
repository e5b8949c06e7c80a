// A benchmark repeats its work thousands of times, and seldom looks at the results. Such repeats
// wait here. They are done in order before any other work, and never if none follows.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "harness/emulator/checkers/footprint.h"

namespace fusecheck::emulator {

class Backlog {
 public:
  struct Done {
    std::string what;
    Footprint footprint;
    uint64_t cost = 0;
  };

  // For good, once the host has a way to see device memory with no call of the runtime.
  void forbid();
  // `key` stands for the work and all its arguments. Gives what it did before, if it may wait.
  const Done* repeat_of(uint64_t key);
  // Whether any work on this allocation may wait, since other work does.
  bool has_room_for(uint64_t allocation) const;
  void add(const std::string& what, std::function<void()> work);

  // Catches up, and runs work that cannot wait. It is a repeat from then on if it has a key.
  void run(std::optional<uint64_t> key, const std::function<void()>& work);
  // Before `note_done`, in warp instructions or what takes as long.
  void note_cost(uint64_t cost) { cost_ = cost; }
  void note_done(const std::string& what, const Footprint& footprint);
  bool is_catching_up() const { return catching_up_; }

  // Frees an allocation now, or after the work that waits.
  void free(Run allocation, std::function<void()> release);
  bool is_freed(uint64_t allocation) const { return freed_.contains(allocation); }
  // Before an allocation.
  void limit_memory();

  const std::set<std::string>& names() const { return names_; }

 private:
  void catch_up();

  std::map<uint64_t, Done> done_;
  std::vector<std::function<void()>> waiting_;
  std::set<std::string> names_;  // of those
  std::set<uint64_t> freed_;     // allocations that only they still need
  uint64_t freed_bytes_ = 0;
  uint64_t repeats_in_row_ = 0;
  uint64_t cost_ = 0;                // of the work that is running
  std::optional<uint64_t> running_;  // its key
  int depth_ = 0;                    // a graph's work is inside other work
  bool catching_up_ = false;
  bool forbidden_ = false;
};

}  // namespace fusecheck::emulator
