#include "harness/emulator/block.h"

#include <algorithm>

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

uint64_t padded_threads(const Launch& launch) {
  return (launch.block.volume() + kWarpSize - 1) / kWarpSize * kWarpSize;
}

void build_warp(Warp& warp) {
  const Program& program = warp.block->grid->program;
  warp.registers.assign(program.registers.begin(), program.registers.end());
  warp.local.resize(program.local.end() * kWarpSize);
  for (const auto& [special, slot] : program.specials) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      warp.registers[slot + lane] = special_value(special, warp, lane);
  }
  for (const SharedAddress& variable : program.shared_addresses) {
    const auto address = static_cast<uint32_t>(variable.offset + warp.block->rank * kRankBytes);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      warp.registers[variable.narrow + lane] = warp.registers[variable.wide + 2 * lane] = address;
  }
}

void start_warp(Warp& warp) {
  const Grid& grid = *warp.block->grid;
  const uint64_t threads = grid.launch.block.volume() - uint64_t{warp.index} * kWarpSize;
  warp.alive = threads >= kWarpSize ? kAllLanes : (1U << threads) - 1;
  warp.paths = {{grid.program.entry, warp.alive}};
  warp.copies.clear();
  warp.record.restart(grid.sanitizer.now);
  warp.last_polled = 0;
  warp.at_cluster_barrier = warp.kept_registers = 0;
  for (const auto& [special, slot] : grid.program.specials) {
    if (differs_by_block(special))
      std::fill_n(&warp.registers[slot], kWarpSize, special_value(special, warp, 0));
  }
}

void start_block(Block& block, Dim3 index) {
  const Grid& grid = *block.grid;
  const Dim3 blocks = grid.launch.grid;
  const uint64_t number = index.x + blocks.x * (index.y + uint64_t{blocks.y} * index.z);
  block.index = index;
  block.live_warps = static_cast<uint32_t>(block.warps.size());
  for (Barrier& barrier : block.barriers) {
    if (barrier.arrived != 0) barrier = {};
  }
  for (Warpgroup& group : block.warpgroups) group.arrived = group.served = group.unit = 0;
  block.first_thread = static_cast<uint32_t>(number * padded_threads(grid.launch));
  block.started = block.ordered = grid.sanitizer.now;
  for (Clock* clock : {&block.known, &block.known_at_exit}) clock->clear();
  block.visitors.clear();
  block.barriers_passed = 0;
  block.left_after = {};
  if (block.tensor_memory) block.tensor_memory->state = {};
  poison_thread_state(block);
  for (const Range& range : grid.shared.ranges()) {
    std::fill_n(block.shared.data() + range.begin, range.end - range.begin,
                std::byte{grid.profile.poison});
  }
  for (Warp& warp : block.warps) start_warp(warp);
}

}  // namespace

void build_cluster(Cluster& cluster, Grid& grid) {
  cluster.blocks.resize(grid.cluster.volume());
  for (uint32_t rank = 0; rank < cluster.blocks.size(); ++rank) {
    Block& block = cluster.blocks[rank];
    block.grid = &grid;
    block.cluster = &cluster;
    block.rank = rank;
    block.shared.resize(grid.shared.end());
    block.warps.resize(padded_threads(grid.launch) / kWarpSize);
    for (uint32_t index = 0; index < block.warps.size(); ++index) {
      block.warps[index].index = index;
      block.warps[index].block = &block;
      build_warp(block.warps[index]);
    }
  }
}

void start_cluster(Cluster& cluster, uint64_t number) {
  const Grid& grid = *cluster.blocks[0].grid;
  const Dim3 size = grid.cluster;
  const Dim3 index = unflatten(number, grid.launch.grid / size);
  cluster.live_blocks = static_cast<uint32_t>(cluster.blocks.size());
  cluster.idle_rounds = 0;
  cluster.asynchronous = cluster.blocks.size() > 1;
  if (!cluster.flags.empty()) cluster.flags.clear();
  if (!cluster.mbarriers.empty()) cluster.mbarriers.clear();
  for (Clock* clock : {&cluster.released, &cluster.arriving, &cluster.completed}) clock->clear();
  for (Block& block : cluster.blocks) {
    const Dim3 within = unflatten(block.rank, size);
    start_block(block, {index.x * size.x + within.x, index.y * size.y + within.y,
                        index.z * size.z + within.z});
  }
}

std::string describe(Dim3 extent) {
  return "(" + std::to_string(extent.x) + ", " + std::to_string(extent.y) + ", " +
         std::to_string(extent.z) + ")";
}

std::string describe(const Program& program, const Launch& launch) {
  return program.title + ", with a grid of " + describe(launch.grid) + " and blocks of " +
         describe(launch.block);
}

std::string describe_block(const Launch& launch, uint32_t thread) {
  return "block " + describe(unflatten(thread / padded_threads(launch), launch.grid));
}

std::string describe_thread(const Launch& launch, uint32_t thread) {
  return "thread " + describe(unflatten(thread % padded_threads(launch), launch.block)) + " of " +
         describe_block(launch, thread);
}

std::string describe_thread(const Warp& warp, uint32_t lane) {
  const Dim3 index = unflatten(warp.index * kWarpSize + lane, warp.block->grid->launch.block);
  return "thread " + describe(index) + " of block " + describe(warp.block->index);
}

std::string describe_thread(const Warp& warp, const Access& access, uint32_t lane) {
  return describe_thread(warp, access.issue != nullptr ? access.issue->lane : lane);
}

}  // namespace fusecheck::emulator
