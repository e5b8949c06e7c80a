// What the checkers suspect, and the experiments that decide it.
//
// Correct kernels race and read unwritten memory all the time, and then drop the value. So a
// checker reports nothing itself. The run is repeated exactly, but for the suspected reads, which
// get another value that a GPU might have given them. Only a result that changes is a finding.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "harness/common/kind.h"

namespace fusecheck::emulator {

enum class Suspicion : uint8_t { race, uninitialized, sync };
constexpr Kind kind_of(Suspicion suspicion) {
  return std::array{Kind::race, Kind::uninitialized, Kind::sync}[static_cast<size_t>(suspicion)];
}

// A kernel's name, and an instruction or a register in it.
using SiteKey = std::pair<std::string, uint32_t>;

// One lane's part of one access, done as it would be had the race gone the other way.
struct Reversal {
  uint32_t time = 0;  // of the access, counted from the start of the run
  uint32_t pc = 0;
  uint8_t lane = 0;
  uint8_t address = 0;  // its low four bits
  uint8_t bytes = 0;    // zero for a write, which is lost
  std::array<std::byte, 4> value{};
};

// A warp waits before one strong access, until another warp has made another.
struct Hold {
  uint32_t time = 0;
  uint32_t thread = 0;
  uint32_t other_thread = 0;
  uint32_t other_pc = 0;
};

struct Suspect {
  Suspicion kind = Suspicion::race;
  std::string message;
  std::string source;
  std::string other_source;  // of the access that it races with
  // One instruction's racing lanes, or a place that gives undefined values, or a hold.
  std::vector<Reversal> reversals;
  SiteKey site;
  bool weak = false;  // nothing says that the value was used, so it is tried only on a failure
  std::optional<Hold> hold;
};

struct Experiment {
  std::multimap<uint32_t, Reversal> reversals;  // by time
  std::set<SiteKey> sites;
  uint8_t fill = 0;  // what those sites give
  std::optional<Hold> hold;
};

}  // namespace fusecheck::emulator
