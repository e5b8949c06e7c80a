// Runs one decoded kernel over a grid.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "harness/common/gpu.h"
#include "harness/emulator/address_map.h"
#include "harness/emulator/checkers/footprint.h"

namespace fusecheck::emulator {

struct Program;
class Sanitizer;
class Coverage;

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t volume() const { return uint64_t{x} * y * z; }
  Dim3 operator/(Dim3 by) const { return {x / by.x, y / by.y, z / by.z}; }
  bool operator==(const Dim3&) const = default;
};

// The place of the `number`-th thing in an extent, with x changing fastest.
inline Dim3 unflatten(uint64_t number, Dim3 extent) {
  return {static_cast<uint32_t>(number % extent.x),
          static_cast<uint32_t>(number / extent.x % extent.y),
          static_cast<uint32_t>(number / extent.x / extent.y)};
}

// In a dry run, what has more bytes or elements than this is neither filled nor computed.
constexpr uint64_t kMaxDryWork = uint64_t{1} << 20U;

// What a case decides about the emulated GPU.
struct Profile {
  uint32_t multiprocessors = 4;
  uint64_t schedule_seed = 0;
  // Warp instructions that may pass with no block finishing before the launch counts as hung.
  uint64_t instruction_budget = 50'000'000;
  uint8_t poison = 0xff;                       // fills shared memory
  std::atomic<uint64_t>* heartbeat = nullptr;  // advanced while a launch makes progress
  // A few blocks of each launch run, for a while, and only an access far out of bounds is a fault.
  bool dry = false;
  Gpu gpu = kDefaultGpu;
  uint64_t launch_budget = UINT64_MAX;  // warp instructions, after which a launch is given up
};

struct Launch {
  Dim3 grid;
  Dim3 block;
  uint64_t dynamic_shared_bytes = 0;
  uint64_t dynamic_shared_limit = 0;  // as set by cudaFuncSetAttribute; zero for the default
  void* const* arguments = nullptr;   // a pointer to each
  uintptr_t stream = 0;
  std::optional<Dim3> cluster;
  bool large_clusters = false;  // the kernel allows non-portable sizes
  bool cooperative = false;
  uint64_t grid_barrier = 0;  // where a cooperative launch keeps it
  // With programmatic stream serialization, it may start before the work ahead of it has ended.
  enum class Overlaps : uint8_t { nothing, last_launch, callers_work, other_work };
  Overlaps overlaps = Overlaps::nothing;
  Footprint overlapped;  // by the other work, if that is an operator's kernel
};

// Gives the number of the next cluster to run, if any is left for this thread.
using NextCluster = std::function<std::optional<uint64_t>(uint64_t clusters, uint64_t executed)>;

// Runs all clusters, or those that `next` gives. Returns the number of warp instructions executed.
// Throws a Fault.
uint64_t run_grid(const Program& program, const Launch& launch, const AddressMap& global,
                  const Profile& profile, Sanitizer& sanitizer, Coverage& coverage,
                  const NextCluster& next = {});

}  // namespace fusecheck::emulator
