// Hopper's asynchronous instructions, one function for each.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace hopper {

__device__ inline uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The same place in another block of the cluster.
__device__ inline uint32_t in_block(const void* pointer, uint32_t rank) {
  uint32_t address = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
  return address;
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void fence_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }

struct alignas(8) Barrier {
  uint64_t state;

  __device__ void init(uint32_t arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(this)), "r"(arrivals)
                 : "memory");
    fence_proxy();
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(this)) : "memory");
  }
  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(this)), "r"(bytes)
                 : "memory");
  }
  __device__ void wait(uint32_t parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra "
        "again; }" ::"r"(shared(this)),
        "r"(parity)
        : "memory");
  }
};

__device__ inline void load(void* to, const void* from, uint32_t bytes, Barrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared(to)),
      "l"(from), "r"(bytes), "r"(shared(&done))
      : "memory");
}

__device__ inline void multicast(void* to, const void* from, uint32_t bytes, Barrier& done,
                                 uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], "
      "[%1], %2, [%3], %4;" ::"r"(shared(to)),
      "l"(from), "r"(bytes), "r"(shared(&done)), "h"(ranks)
      : "memory");
}

__device__ inline void load_box(void* to, const CUtensorMap& map, int column, int row,
                                Barrier& done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, "
      "%3}], [%4];" ::"r"(shared(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared(&done))
      : "memory");
}

__device__ inline void store(void* to, const void* from, uint32_t bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::
          "l"(to),
      "r"(shared(from)), "r"(bytes)
      : "memory");
}
__device__ inline void wait_until_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}
__device__ inline void wait_until_stored() {
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

// Rows of 128 swizzled bytes, in groups of eight.
__device__ inline uint64_t describe(const void* tile) {
  return (shared(tile) & 0x3ffff) >> 4 | uint64_t{1} << 16 | uint64_t{1024 >> 4} << 32 |
         uint64_t{1} << 62;
}

// A thread's part of 64 × 8 sums.
struct Sums {
  float at[4];

  // Adds the product of 32 bytes of fp8 from each row.
  __device__ void add(uint64_t a, uint64_t b) {
    asm volatile(
        "wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%0, %1, %2, %3}, %4, %5, 1, 1, 1;"
        "wgmma.commit_group.sync.aligned;"
        : "+f"(at[0]), "+f"(at[1]), "+f"(at[2]), "+f"(at[3])
        : "l"(a), "l"(b)
        : "memory");
  }
  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : "+f"(at[0]), "+f"(at[1]), "+f"(at[2]), "+f"(at[3])::"memory");
  }
};

// A matrix of bytes, in boxes of `box_rows` swizzled rows of 128.
inline CUtensorMap map_bytes(const void* start, uint64_t rows, uint64_t columns,
                             uint32_t box_rows) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault,
                                   nullptr);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &found, cudaEnableDefault);
#endif
  const uint64_t sizes[] = {columns, rows};
  const uint32_t box[] = {128, box_rows};
  const uint32_t steps[] = {1, 1};
  CUtensorMap map{};
  reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, const_cast<void*>(start), sizes, &columns, box, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

}  // namespace hopper
