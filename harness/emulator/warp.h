// The state of a running launch, cluster, block and warp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "harness/emulator/aligned_vector.h"
#include "harness/emulator/checkers/clock.h"
#include "harness/emulator/checkers/shadow.h"
#include "harness/emulator/checkers/warp_record.h"
#include "harness/emulator/launch.h"
#include "harness/emulator/program.h"
#include "harness/emulator/tensor_memory.h"

namespace fusecheck::emulator {

// Generic addresses of shared and local memory lie above any host address.
constexpr uint64_t kSharedWindow = uint64_t{1} << 56U;
constexpr uint64_t kLocalWindow = uint64_t{2} << 56U;
constexpr uint64_t kParamWindow = uint64_t{3} << 56U;
constexpr uint64_t kWindowBytes = uint64_t{1} << 32U;
// As on hardware, a shared address holds its block's rank in the cluster from this bit on.
constexpr uint32_t kRankShift = 24;
constexpr uint64_t kRankBytes = uint64_t{1} << kRankShift;

constexpr uint64_t window_of(Space space) {
  switch (space) {
    case Space::shared:
    case Space::cluster: return kSharedWindow;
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
  Dim3 cluster;
  AddressMap shared;  // the program's, with this launch's dynamic part
  std::vector<std::byte> parameters;
  uint64_t executed = 0;                       // warp instructions
  uint64_t printed = 0;                        // bytes
  std::array<const Range*, 64> last_ranges{};  // of the access at each pc, modulo the size
  // Gives the number of a cluster that has yet to start, and now never will.
  std::function<std::optional<uint64_t>()> cancel_cluster;
};

enum class Wait : uint8_t { none, yielded, collective, converge, barrier };

// Lanes of one warp that stand at the same instruction.
struct Path {
  uint32_t pc = 0;
  Mask lanes = 0;
  Wait wait = Wait::none;
};

// A bulk copy or a wgmma, as it is issued.
struct AsyncIssue {
  uint32_t unit = 0;  // its first thread
  uint32_t lane = 0;  // that issues it
  Clock known;
};

struct Access {
  Space space = Space::generic;
  uint32_t bytes = 0;  // for each lane
  uint32_t alignment = 1;
  bool writes = false;
  bool atomic = false;
  Mask lanes = 0;
  alignas(kCacheLine) std::array<uint64_t, kWarpSize> addresses;
  const AsyncIssue* issue = nullptr;  // then the lanes are only pieces of its work
  // The lowest and highest host address, if all are in one allocation.
  uint64_t lowest = 0;
  uint64_t highest = 0;
  const Range* allocation = nullptr;  // that one, in global memory
  Mask follows = 0;  // then also the lanes whose bytes come right after those of the lane before
  bool uniform = false;  // all lanes store one value at one address

  bool is_whole_and_contiguous() const { return (lanes & (follows | 1U)) == kAllLanes; }
};

// A cp.async that has not been waited for.
struct OpenCopy {
  Access access;
  uint32_t pc = 0;
  uint32_t issued = 0;
  uint32_t group = 0;
};

struct MBarrier {
  bool valid = false;
  uint32_t expected = 0;  // arrivals in each phase
  uint32_t pending = 0;
  int64_t bytes = 0;  // expected, less those copied
  uint32_t phase = 0;

  // For the checkers.
  Visit initialized;
  uint32_t last_pc = 0;  // that changed it, but for a copy
  uint32_t unit = 0;     // of the copies that signal it
  Clock arriving;
  Clock completed;
};

struct Block;
struct Cluster;

struct Warp {
  AlignedVector<uint32_t> registers;
  Mask active = 0;  // the lanes that execute the current instruction
  Mask alive = 0;
  uint32_t pc = 0;  // of the current instruction
  uint32_t index = 0;
  Block* block = nullptr;
  std::vector<Path> paths;
  bool at_barrier = false;
  bool polled = false;
  bool spun = false;  // it has polled one address twice running
  uint64_t last_polled = 0;
  uint32_t gates_left = 0;  // in this turn
  bool stalled = false;     // it has waited in vain, which ends its turn
  bool blocked = false;
  Mask at_cluster_barrier = 0;
  uint32_t kept_registers = 0;                 // by setmaxnreg
  std::array<uint64_t, kWarpSize> exchange{};  // what each lane brought to a collective
  std::vector<std::byte> local;
  std::vector<OpenCopy> copies;
  uint32_t copy_groups = 0;  // committed so far

  WarpRecord record;  // the checkers' own
};

// Four warps, which do a wgmma once all have come to it.
struct Warpgroup {
  uint8_t arrived = 0;  // a bit for each warp
  uint8_t served = 0;   // those that have yet to go on from the last one
  uint32_t pc = 0;
  uint32_t unit = 0;
  Clock known;  // by its warps when they issued the last one
};

struct Barrier {
  uint32_t arrived = 0;   // warps
  uint32_t expected = 0;  // warps; zero means all that have not exited
  uint32_t threads = 0;
  uint32_t votes = 0;
  uint32_t pc = 0;  // where the first warp waits
  Clock known;      // by those that have arrived, if it is not for the whole block
};

struct Block {
  Grid* grid = nullptr;
  Cluster* cluster = nullptr;
  Dim3 index;
  uint32_t rank = 0;
  std::vector<Warp> warps;
  uint32_t live_warps = 0;
  std::vector<std::byte> shared;
  std::array<Barrier, 16> barriers{};
  std::array<Warpgroup, 8> warpgroups{};
  std::unique_ptr<TensorMemory> tensor_memory;  // once it has been used

  // For the checkers. Times are the sanitizer's.
  uint32_t first_thread = 0;  // counted over the grid, in whole warps
  uint32_t started = 0;
  uint32_t ordered = 0;          // when it last passed a barrier for all its threads
  Clock known;                   // by all of them since then
  Clock known_at_exit;           // by those that have exited, in a cluster
  std::vector<Visit> visitors;   // the last access of each actor of another block
  uint32_t barriers_passed = 0;  // that are for all its threads
  uint32_t last_barrier = 0;     // a pc
  FinalStore left_after;         // by a thread that has exited
  uint32_t left_thread = 0;
};

// A launch without clusters has clusters of one block.
struct Cluster {
  std::vector<Block> blocks;
  uint32_t live_blocks = 0;
  uint32_t idle_rounds = 0;
  std::unordered_map<uint64_t, MBarrier> mbarriers;  // by host address

  // For the checkers.
  bool asynchronous = false;  // a block's barrier does not order all accesses to its shared memory
  std::unordered_map<uint64_t, Clock> flags;  // what each word of shared memory carries
  Clock released;                             // and what sums into many words at once have carried
  Clock arriving;                             // at its barrier
  Clock completed;
};

inline uint32_t thread_of(const Warp& warp, uint32_t lane = 0) {
  return warp.block->first_thread + warp.index * kWarpSize + lane;
}

inline uint32_t first_thread_of(const Warp& warp, const Access& access) {
  return access.issue != nullptr ? access.issue->unit : thread_of(warp);
}

// The block of this cluster whose shared memory holds a host address, or null.
inline Block* owner_of(Cluster& cluster, uint64_t address) {
  for (Block& block : cluster.blocks) {
    if (address - reinterpret_cast<uint64_t>(block.shared.data()) < block.shared.size())
      return &block;
  }
  return nullptr;
}

}  // namespace fusecheck::emulator
