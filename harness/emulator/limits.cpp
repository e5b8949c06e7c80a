#include "harness/emulator/limits.h"

#include <algorithm>

#include "harness/common/names.h"
#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/architectures.h"
#include "harness/emulator/module.h"
#include "harness/emulator/ptxas.h"

namespace fusecheck::emulator {
namespace {

// A thread has at most 255 registers, so a block of this size always fits.
constexpr uint32_t kThreadsThatAlwaysFit = 256;
constexpr uint64_t kReservedSharedBytes = 1024;
constexpr uint32_t kMaxRegisters = 256;

uint64_t warps_of(uint64_t threads) { return (threads + kWarpSize - 1) / kWarpSize; }

// Each quarter of a multiprocessor gives its warps registers in eights.
uint32_t warps_with(uint32_t registers) {
  return kRegistersPerMultiprocessor / 4 / ((std::max(registers, 1U) + 7) / 8 * 8 * kWarpSize) * 4;
}

[[noreturn]] void refuse(const std::string& what) { throw Fault(FaultKind::launch, what); }

void check_extent(const char* what, Dim3 extent, Dim3 limit) {
  if (extent.volume() > 0 && extent.x <= limit.x && extent.y <= limit.y && extent.z <= limit.z) {
    return;
  }
  refuse(std::string("a ") + what + " of " + describe(extent) + "; CUDA takes from (1, 1, 1) to " +
         describe(limit));
}

void check_architecture(const ptx::Module& module, Gpu gpu) {
  const int own = properties_of(gpu).architecture;
  // Each GPU here is the first of its family.
  if (module.suffix.empty() ? module.architecture <= own : module.architecture == own) return;
  unsupported("code for sm_" + std::to_string(module.architecture) + module.suffix + " on the " +
              name_of(gpu) + advice_for(module.architecture));
}

void check_threads(const Program& program, uint64_t threads, const Profile& profile) {
  const uint64_t bound = std::min<uint64_t>(program.max_threads, kMaxBlockThreads);
  const std::string block = "a block of " + std::to_string(threads) + " threads";
  if (threads > bound) refuse(block + "; the limit is " + std::to_string(bound));
  if (threads <= kThreadsThatAlwaysFit || threads <= max_block_threads(program, profile)) return;
  refuse(block + " with " + std::to_string(count_registers(program, profile)) +
         " registers each; there are enough for " +
         std::to_string(max_block_threads(program, profile)) + " threads");
}

void check_shared_memory(const Program& program, const Launch& launch) {
  const uint64_t shared = program.static_shared_bytes + launch.dynamic_shared_bytes;
  const uint64_t limit = launch.dynamic_shared_limit == 0
                             ? kDefaultSharedBytes
                             : program.static_shared_bytes + launch.dynamic_shared_limit;
  if (shared > limit || launch.dynamic_shared_bytes > limit)
    refuse(std::to_string(shared) + " bytes of shared memory; the limit is " +
           std::to_string(limit));
}

void check_cluster(const Program& program, const Launch& launch, Gpu gpu) {
  const Dim3 cluster = cluster_of(program, launch);
  const auto most = static_cast<uint32_t>(properties_of(gpu).max_cluster);
  const std::string clusters = "clusters of " + describe(cluster);
  if (most == 1 && cluster.volume() > 1) unsupported("clusters on the " + name_of(gpu));
  const uint32_t limit = launch.large_clusters ? most : std::min(most, kPortableCluster);
  check_extent("cluster", cluster, {limit, limit, limit});
  if (cluster.volume() > limit)
    refuse(clusters + "; the limit is " + std::to_string(limit) + " blocks");
  if (const auto [x, y, z] = program.function->cluster; x != 0 && cluster != Dim3{x, y, z})
    refuse(clusters + ", where the kernel requires " + describe({x, y, z}));
  if ((launch.grid / cluster).volume() * cluster.volume() != launch.grid.volume())
    refuse("a grid of " + describe(launch.grid) + ", which " + clusters + " do not divide");
}

void check_cooperative(const Program& program, const Launch& launch, const Profile& profile) {
  const uint64_t blocks = launch.grid.volume();
  const uint64_t limit =
      uint64_t{resident_blocks(program, profile, launch.block.volume(), launch.dynamic_shared_bytes,
                               (blocks - 1) / profile.multiprocessors + 1)} *
      profile.multiprocessors;
  if (blocks <= limit) return;
  Fault fault(FaultKind::launch, "a cooperative launch of " + std::to_string(blocks) +
                                     " blocks; at most " + std::to_string(limit) +
                                     " can be resident");
  fault.crowded = true;
  throw fault;
}

}  // namespace

Dim3 cluster_of(const Program& program, const Launch& launch) {
  const auto [x, y, z] = program.function->cluster;
  return launch.cluster.value_or(x == 0 ? Dim3{} : Dim3{x, y, z});
}

uint32_t max_block_threads(const Program& program, const Profile& profile) {
  const auto bound =
      static_cast<uint32_t>(std::min<uint64_t>(program.max_threads, kMaxBlockThreads));
  if (program.function->bounds_threads) return bound;
  return std::min(bound, warps_with(count_registers(program, profile)) * kWarpSize);
}

uint32_t blocks_that_always_fit(uint64_t threads) {
  return static_cast<uint32_t>(warps_with(kMaxRegisters) / warps_of(threads));
}

uint32_t resident_blocks(const Program& program, const Profile& profile, uint64_t threads,
                         uint64_t dynamic_shared_bytes, uint64_t most) {
  if (threads == 0 || threads > program.max_threads) return 0;
  const GpuProperties& gpu = properties_of(profile.gpu);
  const uint64_t warps = warps_of(threads);
  most =
      std::min({most, static_cast<uint64_t>(gpu.blocks_per_multiprocessor),
                gpu.threads_per_multiprocessor / kWarpSize / warps,
                (gpu.max_shared_bytes() + kReservedSharedBytes) /
                    (program.static_shared_bytes + dynamic_shared_bytes + kReservedSharedBytes)});
  const uint32_t certain =
      std::max(blocks_that_always_fit(threads), program.function->bounds_threads ? 1U : 0U);
  if (most > certain) most = std::min(most, warps_with(count_registers(program, profile)) / warps);
  return static_cast<uint32_t>(most);
}

uint32_t registers_at_launch(const Program& program, const Launch& launch) {
  const ptx::Function& function = *program.function;
  if (function.max_registers != 0) return function.max_registers;
  const uint64_t threads = function.bounds_threads ? function.max_threads : launch.block.volume();
  const uint64_t warps = (warps_of(threads) * function.least_blocks + 3) / 4;
  return static_cast<uint32_t>(std::min<uint64_t>(
      kRegistersPerMultiprocessor / 4 / kWarpSize / warps / 8 * 8, kMaxRegisters));
}

void check_limits(const Program& program, const Launch& launch, const Profile& profile) {
  check_architecture(program.module->syntax(), profile.gpu);
  check_extent("grid", launch.grid, kMaxGrid);
  check_extent("block", launch.block, kMaxBlock);
  check_threads(program, launch.block.volume(), profile);
  check_shared_memory(program, launch);
  check_cluster(program, launch, profile.gpu);
  if (launch.cooperative) check_cooperative(program, launch, profile);
}

}  // namespace fusecheck::emulator
