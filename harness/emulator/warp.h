// The state of a running launch, block and warp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "harness/emulator/launch.h"
#include "harness/emulator/program.h"

namespace fusecheck::emulator {

// Generic addresses of shared and local memory lie above any host address.
constexpr uint64_t kSharedWindow = uint64_t{1} << 56U;
constexpr uint64_t kLocalWindow = uint64_t{2} << 56U;
constexpr uint64_t kParamWindow = uint64_t{3} << 56U;
constexpr uint64_t kWindowBytes = uint64_t{1} << 32U;

constexpr uint64_t window_of(Space space) {
  switch (space) {
    case Space::shared: return kSharedWindow;
    case Space::local: return kLocalWindow;
    case Space::param: return kParamWindow;
    default: return 0;
  }
}

struct Grid {
  Sanitizer& sanitizer;
  Coverage& coverage;
  const Program& program;
  const Launch& launch;
  const Profile& profile;
  const AddressMap& global;
  AddressMap shared;  // the program's, with this launch's dynamic part
  std::vector<std::byte> parameters;
  uint64_t executed = 0;  // warp instructions
  uint64_t printed = 0;   // bytes
};

enum class Wait : uint8_t { none, yielded, collective, barrier };

// Lanes of one warp that stand at the same instruction.
struct Path {
  uint32_t pc = 0;
  Mask lanes = 0;
  Wait wait = Wait::none;
};

struct Access {
  Space space = Space::generic;
  uint32_t bytes = 0;  // for each lane
  uint32_t alignment = 1;
  bool writes = false;
  bool atomic = false;
  Mask lanes = 0;
  std::array<uint64_t, kWarpSize> addresses;
};

// A cp.async that has not been waited for.
struct OpenCopy {
  Access access;
  uint32_t pc = 0;
  uint32_t issued = 0;
  uint32_t group = 0;
};

struct FinalStore {
  uint32_t pc = 0;
  Mask lanes = 0;
  uint32_t barriers_passed = 0;
};

struct Block;

struct Warp {
  std::vector<uint32_t> registers;
  Mask active = 0;  // the lanes that execute the current instruction
  Mask alive = 0;
  uint32_t pc = 0;  // of the current instruction
  uint32_t index = 0;
  Block* block = nullptr;
  std::vector<Path> paths;
  bool at_barrier = false;
  bool polled = false;
  std::array<uint64_t, kWarpSize> exchange{};  // what each lane brought to a collective
  std::vector<std::byte> local;
  std::deque<OpenCopy> copies;
  uint32_t copy_groups = 0;  // committed so far

  // For the checkers. Times are the sanitizer's.
  uint32_t ordered = 0;  // when its lanes last met
  FinalStore last_store;
};

struct Barrier {
  uint32_t arrived = 0;   // warps
  uint32_t expected = 0;  // warps; zero means all that have not exited
  uint32_t threads = 0;
  uint32_t votes = 0;
  uint32_t pc = 0;  // where the first warp waits
};

struct Block {
  Grid* grid = nullptr;
  Dim3 index;
  std::vector<Warp> warps;
  uint32_t live_warps = 0;
  std::vector<std::byte> shared;
  std::array<Barrier, 16> barriers{};

  // For the checkers. Times are the sanitizer's.
  uint32_t first_thread = 0;  // counted over the grid, in whole warps
  uint32_t started = 0;
  uint32_t ordered = 0;          // when it last passed a barrier
  uint32_t acquired = 0;         // when it last polled memory
  uint32_t barriers_passed = 0;  // that are for all its threads
  uint32_t last_barrier = 0;     // a pc
  FinalStore left_after;         // by a thread that has exited
  uint32_t left_thread = 0;
};

}  // namespace fusecheck::emulator
