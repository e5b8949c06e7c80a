#include "harness/emulator/block.h"

#include <algorithm>

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

Dim3 unflatten(uint64_t number, Dim3 extent) {
  return {static_cast<uint32_t>(number % extent.x),
          static_cast<uint32_t>(number / extent.x % extent.y),
          static_cast<uint32_t>(number / extent.x / extent.y)};
}

Dim3 thread_index(const Warp& warp, uint32_t lane) {
  return unflatten(warp.index * kWarpSize + lane, warp.block->grid->launch.block);
}

uint32_t special_value(Special special, const Warp& warp, uint32_t lane) {
  const Grid& grid = *warp.block->grid;
  const Mask self = 1U << lane;
  switch (special) {
    case Special::tid_x: return thread_index(warp, lane).x;
    case Special::tid_y: return thread_index(warp, lane).y;
    case Special::tid_z: return thread_index(warp, lane).z;
    case Special::laneid: return lane;
    case Special::warpid: return warp.index;
    case Special::lanemask_eq: return self;
    case Special::lanemask_lt: return self - 1;
    case Special::lanemask_le: return self | (self - 1);
    case Special::lanemask_gt: return ~(self | (self - 1));
    case Special::lanemask_ge: return ~(self - 1);
    case Special::ntid_x: return grid.launch.block.x;
    case Special::ntid_y: return grid.launch.block.y;
    case Special::ntid_z: return grid.launch.block.z;
    case Special::nctaid_x: return grid.launch.grid.x;
    case Special::nctaid_y: return grid.launch.grid.y;
    case Special::nctaid_z: return grid.launch.grid.z;
    case Special::nsmid: return grid.profile.multiprocessors;
    case Special::dynamic_smem_size: return static_cast<uint32_t>(grid.launch.dynamic_shared_bytes);
    case Special::ctaid_x: return warp.block->index.x;
    case Special::ctaid_y: return warp.block->index.y;
    case Special::ctaid_z: return warp.block->index.z;
    case Special::smid: return warp.block->index.x % grid.profile.multiprocessors;
  }
  return 0;
}

}  // namespace

void build_block(Block& block, Grid& grid) {
  block.grid = &grid;
  block.shared.resize(grid.shared.end());
  block.warps.resize((grid.launch.block.volume() + kWarpSize - 1) / kWarpSize);
  for (uint32_t index = 0; index < block.warps.size(); ++index) {
    Warp& warp = block.warps[index];
    warp.index = index;
    warp.block = &block;
    warp.registers = grid.program.registers;
    warp.local.resize(grid.program.local.end() * kWarpSize);
    for (const auto& [special, slot] : grid.program.specials) {
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        warp.registers[slot + lane] = special_value(special, warp, lane);
      }
    }
  }
}

void start_block(Block& block, uint64_t number) {
  const Grid& grid = *block.grid;
  block.index = unflatten(number, grid.launch.grid);
  block.live_warps = static_cast<uint32_t>(block.warps.size());
  block.barriers = {};
  block.first_thread = static_cast<uint32_t>(number * block.warps.size() * kWarpSize);
  block.started = block.ordered = grid.sanitizer.now;
  block.acquired = block.barriers_passed = 0;
  block.left_after = {};
  poison_thread_state(block);
  for (const Range& range : grid.shared.ranges()) {
    std::fill_n(block.shared.data() + range.begin, range.end - range.begin,
                std::byte{grid.profile.poison});
  }
  for (Warp& warp : block.warps) {
    const uint64_t threads = grid.launch.block.volume() - uint64_t{warp.index} * kWarpSize;
    warp.alive = threads >= kWarpSize ? kAllLanes : (1U << threads) - 1;
    warp.paths = {{grid.program.entry, warp.alive}};
    warp.copies.clear();
    warp.last_store = {};
    for (const auto& [special, slot] : grid.program.specials) {
      if (special < Special::ctaid_x) continue;
      std::fill_n(&warp.registers[slot], kWarpSize, special_value(special, warp, 0));
    }
  }
}

std::string describe(Dim3 extent) {
  return "(" + std::to_string(extent.x) + ", " + std::to_string(extent.y) + ", " +
         std::to_string(extent.z) + ")";
}

std::string describe_thread(const Grid& grid, uint32_t thread) {
  const uint64_t threads = (grid.launch.block.volume() + kWarpSize - 1) / kWarpSize * kWarpSize;
  return "thread " + describe(unflatten(thread % threads, grid.launch.block)) + " of block " +
         describe(unflatten(thread / threads, grid.launch.grid));
}

std::string describe_thread(const Warp& warp, uint32_t lane) {
  return "thread " + describe(thread_index(warp, lane)) + " of block " +
         describe(warp.block->index);
}

}  // namespace fusecheck::emulator
