// Tensor memory and tcgen05, one function for each instruction. `Group` is 2 for a pair of blocks.
#pragma once

#include "kernels/common/hopper.cuh"

namespace blackwell {

using hopper::Barrier;
using hopper::shared;

template <int Group = 1>
__device__ void allocate(uint32_t& address, uint32_t columns) {
  asm volatile(
      "tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared(&address)),
      "r"(columns), "n"(Group)
      : "memory");
}

template <int Group = 1>
__device__ void deallocate(uint32_t address, uint32_t columns) {
  asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(address),
               "r"(columns), "n"(Group)
               : "memory");
}

__device__ inline void relinquish() {
  asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" ::: "memory");
}

// What an address needs added for the calling warp's 32 lanes.
__device__ inline uint32_t own_lanes() { return threadIdx.x / 32 % 4 * 32 << 16; }

// A word of the thread's own lane. It has arrived after `wait_for_loads`.
__device__ inline float load_word(uint32_t address) {
  float value;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];"
               : "=f"(value)
               : "r"(address)
               : "memory");
  return value;
}
__device__ inline void load_words(float (&at)[8], uint32_t address) {
  asm volatile(
      "tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
      "tcgen05.wait::ld.sync.aligned;"
      : "=f"(at[0]), "=f"(at[1]), "=f"(at[2]), "=f"(at[3]), "=f"(at[4]), "=f"(at[5]), "=f"(at[6]),
        "=f"(at[7])
      : "r"(address)
      : "memory");
}
__device__ inline void wait_for_loads(float& loaded) {
  asm volatile("tcgen05.wait::ld.sync.aligned;" : "+f"(loaded)::"memory");
}

__device__ inline void store_word(uint32_t address, float value) {
  asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(address), "f"(value)
               : "memory");
}
__device__ inline void wait_for_stores() {
  asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory");
}

__device__ inline void fence_before_sync() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}
__device__ inline void fence_after_sync() {
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

// Arrives once the thread's products and copies are done.
__device__ inline void commit(Barrier& done) {
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
                   shared(&done))
               : "memory");
}
__device__ inline void commit_for_pair(Barrier& done, uint16_t ranks) {
  asm volatile(
      "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 "
      "[%0], %1;" ::"r"(shared(&done)),
      "h"(ranks)
      : "memory");
}

constexpr uint64_t kDescriptorVersion = uint64_t{1} << 46;

// Rows of 128 swizzled bytes, in groups of eight.
__device__ inline uint64_t describe_swizzled(const void* tile) {
  return hopper::describe(tile) | kDescriptorVersion;
}
// Blocks of eight rows of 16 bytes, which lie `stride` bytes apart.
__device__ inline uint64_t describe_blocks(const void* tile, uint32_t stride) {
  return (shared(tile) & 0x3ffff) >> 4 | uint64_t{stride >> 4} << 32 | kDescriptorVersion;
}

// 32 rows of 16 bytes go to four columns of every warp's lanes.
__device__ inline void copy_to_all_warps(uint32_t address, uint64_t rows) {
  asm volatile("tcgen05.cp.cta_group::1.32x128b.warpx4 [%0], %1;" ::"r"(address), "l"(rows)
               : "memory");
}

constexpr __host__ __device__ uint32_t shape_bits(uint32_t rows, uint32_t columns) {
  return rows >> 4 << 24 | columns >> 3 << 17;
}

// Float32 sums of 32 e4m3 from each row.
template <int Group, int Rows, int Columns>
__device__ void multiply_fp8(uint32_t sums, uint64_t a, uint64_t b, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %4, 0;"
      "tcgen05.mma.cta_group::%5.kind::f8f6f4 [%0], %1, %2, %3, adds; }" ::"r"(sums),
      "l"(a), "l"(b), "n"(shape_bits(Rows, Columns) | 1 << 4), "r"(int{adds}), "n"(Group)
      : "memory");
}

// Float32 sums of 64 e2m1 from each of 128 rows, with an e4m3 scale for each 16.
template <int Columns>
__device__ void multiply_nvfp4(uint32_t sums, uint64_t a, uint64_t b, uint32_t a_scales,
                               uint32_t b_scales, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %6, 0;"
      "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X [%0], %1, %2, %3, [%4], "
      "[%5], adds; }" ::"r"(sums),
      "l"(a), "l"(b), "n"(shape_bits(128, Columns) | 1 << 7 | 1 << 10), "r"(a_scales),
      "r"(b_scales), "r"(int{adds})
      : "memory");
}

}  // namespace blackwell
