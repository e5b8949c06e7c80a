#include "harness/emulator/launch.h"

#include <algorithm>
#include <cstring>
#include <list>

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/scheduler.h"

namespace fusecheck::emulator {
namespace {

// Blocks start in order but for a shuffle among this many, as on hardware, where a block may wait
// for an earlier one. It is also how many can be resident on each multiprocessor.
constexpr uint64_t kBlockWindow = 4;

constexpr uint64_t kDryBlocks = 5;
constexpr uint64_t kDryInstructions = 50'000;  // for each of them

void check_extent(const char* what, Dim3 extent, Dim3 limit) {
  if (extent.volume() > 0 && extent.x <= limit.x && extent.y <= limit.y && extent.z <= limit.z) {
    return;
  }
  throw Fault(FaultKind::launch, std::string("a ") + what + " of " + describe(extent) +
                                     "; CUDA takes from (1, 1, 1) to " + describe(limit));
}

void check_limits(const Program& program, const Launch& launch) {
  check_extent("grid", launch.grid, kMaxGrid);
  check_extent("block", launch.block, kMaxBlock);
  const uint64_t max_threads = std::min<uint64_t>(program.max_threads, kMaxBlockThreads);
  if (launch.block.volume() > max_threads) {
    throw Fault(FaultKind::launch, "a block of " + std::to_string(launch.block.volume()) +
                                       " threads; the limit is " + std::to_string(max_threads));
  }
  const uint64_t shared = program.static_shared_bytes + launch.dynamic_shared_bytes;
  const uint64_t limit = launch.dynamic_shared_limit == 0
                             ? kDefaultSharedBytes
                             : program.static_shared_bytes + launch.dynamic_shared_limit;
  if (shared > limit || launch.dynamic_shared_bytes > limit) {
    throw Fault(
        FaultKind::launch,
        std::to_string(shared) + " bytes of shared memory; the limit is " + std::to_string(limit));
  }
}

void lay_out_memory(Grid& grid) {
  const Program& program = grid.program;
  const Launch& launch = grid.launch;
  for (Range range : program.shared.ranges()) {
    if (range.begin == range.end) range.end += launch.dynamic_shared_bytes;
    grid.shared.add(std::move(range));
  }
  grid.parameters.resize(program.parameters.end());
  void* const* argument = launch.arguments;
  for (const Range& range : program.parameters.ranges()) {
    std::memcpy(grid.parameters.data() + range.begin, *argument++, range.end - range.begin);
  }
}

// From the last block to the first, in even steps. What they read is mostly zeros, and what they
// wait for may never come, so nothing else that goes wrong tells anything.
void run_dry(Grid& grid) {
  RandomStream schedule(grid.profile.schedule_seed);
  const uint64_t last = grid.launch.grid.volume() - 1;
  const uint64_t steps = std::min(last, kDryBlocks - 1);
  for (uint64_t step = 0; step <= steps; ++step) {
    Block block;
    build_block(block, grid);
    start_block(block, step == 0 ? last : last / steps * (steps - step));
    const uint64_t end = grid.executed + kDryInstructions;
    try {
      while (block.live_warps > 0 && grid.executed < end && run_round(block, schedule).progress) {
      }
    } catch (const Fault& fault) {
      if (fault.far || fault.kind == FaultKind::unsupported) throw;
    }
  }
}

class GridRunner {
 public:
  explicit GridRunner(Grid& grid) : grid_(grid), schedule_(grid.profile.schedule_seed) {}

  void run() {
    while (!resident_.empty() || admit()) {
      bool polled = false;
      for (auto next = resident_.begin(); next != resident_.end();) {
        const auto block = next++;
        const Round round = run_round(*block, schedule_);
        grid_.sanitizer.settle_writes();
        polled = polled || round.polled;
        if (block->live_warps == 0) {
          spare_.splice(spare_.end(), resident_, block);
          last_finish_ = grid_.executed;
        } else if (!round.progress) {
          stop(*block, FaultKind::sync, "waits for threads that never arrive");
        } else if (grid_.executed - last_finish_ > grid_.profile.instruction_budget) {
          stop(*block, FaultKind::hang,
               "still runs after " + std::to_string(grid_.profile.instruction_budget) +
                   " warp instructions");
        }
      }
      // A block that polls memory may be waiting for one that has not started.
      if (polled && resident_.size() < kBlockWindow * grid_.profile.multiprocessors) admit();
      if (grid_.profile.heartbeat != nullptr) {
        grid_.profile.heartbeat->fetch_add(1, std::memory_order_relaxed);
      }
    }
  }

 private:
  bool admit() {
    const uint64_t blocks = grid_.launch.grid.volume();
    if (started_ == blocks) return false;
    uint64_t number = started_++;
    if (number < blocks / kBlockWindow * kBlockWindow) {
      number ^= grid_.profile.schedule_seed % kBlockWindow;
    }
    if (spare_.empty()) build_block(spare_.emplace_back(), grid_);
    start_block(spare_.front(), number);
    resident_.splice(resident_.end(), spare_, spare_.begin());
    return true;
  }

  [[noreturn]] void stop(const Block& block, FaultKind kind, const std::string& what) const {
    // Name a thread that runs if there is one: the others only wait for it.
    const Warp* culprit = nullptr;
    Path place;
    for (const Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        if (culprit != nullptr && path.wait >= place.wait) continue;
        culprit = &warp;
        place = path;
      }
    }
    Fault fault(kind, describe_thread(*culprit, std::countr_zero(place.lanes)) + " " + what);
    fault.source = describe_location(grid_.program, grid_.program.code[place.pc].location);
    throw fault;
  }

  Grid& grid_;
  RandomStream schedule_;
  std::list<Block> resident_;
  std::list<Block> spare_;
  uint64_t started_ = 0;
  uint64_t last_finish_ = 0;
};

}  // namespace

uint64_t run_grid(const Program& program, const Launch& launch, const AddressMap& global,
                  const Profile& profile, Sanitizer& sanitizer, Coverage& coverage) {
  // A grid that is empty, or negative as an int, may have been computed from a dry run's zeros.
  const Dim3 blocks = launch.grid;
  if (profile.dry &&
      (blocks.volume() == 0 || std::max({blocks.x, blocks.y, blocks.z}) > kMaxGrid.x))
    return 0;
  check_limits(program, launch);
  Grid grid{sanitizer, coverage, program, launch, profile, global};
  lay_out_memory(grid);
  sanitizer.begin_launch();
  if (profile.dry) {
    run_dry(grid);
  } else {
    GridRunner(grid).run();
  }
  return grid.executed;
}

}  // namespace fusecheck::emulator
