// What CUDA refuses to launch.
#pragma once

#include "harness/emulator/launch.h"

namespace fusecheck::emulator {

// The same on every GPU.
constexpr uint32_t kMaxBlockThreads = 1024;
constexpr Dim3 kMaxBlock{1024, 1024, 64};
constexpr Dim3 kMaxGrid{0x7fffffff, 65535, 65535};
constexpr uint64_t kDefaultSharedBytes = uint64_t{48} * 1024;
constexpr uint32_t kRegistersPerMultiprocessor = 65536;
constexpr uint32_t kPortableCluster = 8;

// From the launch, or else from the kernel.
Dim3 cluster_of(const Program& program, const Launch& launch);

// How many such blocks fit a multiprocessor, up to `most`. It asks ptxas only if registers may
// decide that.
uint32_t resident_blocks(const Program& program, const Profile& profile, uint64_t threads,
                         uint64_t dynamic_shared_bytes, uint64_t most = UINT32_MAX);
// How many blocks of so many threads the registers allow for, whatever the kernel.
uint32_t blocks_that_always_fit(uint64_t threads);
// For each thread of a kernel that moves them between its warps.
uint32_t registers_at_launch(const Program& program, const Launch& launch);
// As the kernel's bounds and its registers allow.
uint32_t max_block_threads(const Program& program, const Profile& profile);

// Throws a `launch` Fault, or an `unsupported` one for code that is not for this GPU.
void check_limits(const Program& program, const Launch& launch, const Profile& profile);

}  // namespace fusecheck::emulator
