// Runs one decoded kernel over a grid.
#pragma once

#include <atomic>
#include <cstdint>

#include "harness/emulator/address_map.h"

namespace fusecheck::emulator {

struct Program;
class Sanitizer;
class Coverage;

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t volume() const { return uint64_t{x} * y * z; }
};

// An sm_80 device's limits.
constexpr uint32_t kMaxBlockThreads = 1024;
constexpr Dim3 kMaxBlock{1024, 1024, 64};
constexpr Dim3 kMaxGrid{0x7fffffff, 65535, 65535};
constexpr uint64_t kDefaultSharedBytes = uint64_t{48} * 1024;
constexpr uint64_t kMaxSharedBytes = uint64_t{163} * 1024;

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
};

struct Launch {
  Dim3 grid;
  Dim3 block;
  uint64_t dynamic_shared_bytes = 0;
  uint64_t dynamic_shared_limit = 0;  // as set by cudaFuncSetAttribute; zero for the default
  void* const* arguments = nullptr;   // a pointer to each
  uintptr_t stream = 0;
};

// Returns the number of warp instructions executed. Throws a Fault.
uint64_t run_grid(const Program& program, const Launch& launch, const AddressMap& global,
                  const Profile& profile, Sanitizer& sanitizer, Coverage& coverage);

}  // namespace fusecheck::emulator
