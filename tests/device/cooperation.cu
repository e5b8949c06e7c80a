// Memory spaces, calls, and the ways in which threads work together.
#include <cuda_fp16.h>

#include <cub/block/block_scan.cuh>

#include "tests/device/programs.cuh"

template <class F>
void expect_each(const std::vector<int>& results, F expected) {
  for (int i = 0; i < static_cast<int>(results.size()); ++i)
    ASSERT_EQ(results[i], expected(i)) << "thread " << i;
}

__constant__ int squares[4] = {0, 1, 4, 9};
__device__ int4 quad = {1, 2, 3, 4};
__device__ int counter;
__device__ int lock;
__device__ int arrived;
__device__ float float_sum;
__device__ __half2 half_sum;

__device__ __noinline__ int read_anywhere(const int* pointer) { return *pointer; }

struct Pair {
  short low;
  double high;
};
__device__ __noinline__ Pair split(int x) { return {static_cast<short>(-x), x * 0.5}; }
__device__ __noinline__ int nested(int x) {
  const Pair pair = split(x);
  return x % 3 == 0 ? pair.low : static_cast<int>(4 * pair.high) + split(x + 1).low;
}

DEVICE_TEST(Memory, EverySpaceThroughGenericPointers) {
  const auto body = [] __device__() {
    __shared__ int fixed[64];
    extern __shared__ int dynamic[];
    const int i = threadIdx.x;
    int own[5];
    for (int k = 0; k < 5; ++k) own[k] = i + k;
    fixed[i] = 100 + i;
    dynamic[i] = 200 + i;
    __syncthreads();
    const int* places[] = {&fixed[63 - i], &dynamic[63 - i], &own[i % 5], &quad.z};
    const int4 vector = quad;
    return read_anywhere(places[i % 4]) + squares[i % 4] + vector.x * vector.w;
  };
  expect_each(on_device<int>(1, 64, body, 64 * sizeof(int)), [](int i) {
    const int values[] = {163 - i, 263 - i, i + i % 5, 3};
    return values[i % 4] + (i % 4) * (i % 4) + 4;
  });
}

DEVICE_TEST(Calls, DivergeAndReturnStructs) {
  expect_each(on_device<int>(1, 70,
                             [] __device__() {
                               return threadIdx.x % 2 ? nested(threadIdx.x)
                                                      : nested(threadIdx.x + 1) + 1;
                             }),
              [](int i) { return ((i | 1) % 3 == 0 ? -(i | 1) : (i | 1) - 1) + (i % 2 == 0); });
}

DEVICE_TEST(Warps, Shuffle) {
  const auto body = [] __device__() {
    const int i = threadIdx.x;
    return __shfl_up_sync(~0U, i, 3, 8) + 100 * __shfl_down_sync(~0U, i, 5) +
           10000 * __shfl_xor_sync(~0U, i, 9) + 1000000 * __shfl_sync(~0U, i, 18, 16);
  };
  expect_each(on_device<int>(1, 32, body), [](int i) {
    return (i % 8 < 3 ? i : i - 3) + 100 * (i < 27 ? i + 5 : i) + 10000 * (i ^ 9) +
           1000000 * (i / 16 * 16 + 2);
  });
}

DEVICE_TEST(Warps, ButterfliesOfWholeAndSplitWarps) {
  const auto body = [] __device__() {
    const int i = threadIdx.x;
    int digits = 0;
    for (int distance = 16; distance > 0; distance /= 2)
      digits = 32 * digits + __shfl_xor_sync(~0U, i, distance);
    const int in_halves = __shfl_xor_sync(~0U, i, 16, 16);  // only the upper half reaches across
    return 32 * digits + (i < 16 ? __shfl_xor_sync(0xffffU, in_halves, 1) : in_halves);
  };
  expect_each(on_device<int>(1, 32, body), [](int i) {
    int digits = 0;
    for (int distance = 16; distance > 0; distance /= 2) digits = 32 * digits + (i ^ distance);
    return 32 * digits + (i < 16 ? i ^ 1 : i - 16);
  });
}

DEVICE_TEST(Warps, VoteInDivergentHalves) {
  const auto body = [] __device__() {
    const int i = threadIdx.x;
    if (i < 16)
      return static_cast<int>(__ballot_sync(0xffff, i % 4 == 0)) + __all_sync(0xffff, i < 16);
    return __any_sync(0xffff0000, i == 20) + 2 * __reduce_add_sync(0xffff0000, i) +
           __popc(__match_any_sync(0xffff0000, i / 4));
  };
  expect_each(on_device<int>(1, 32, body), [](int i) { return i < 16 ? 0x1112 : 1 + 2 * 376 + 4; });
}

DEVICE_TEST(Warps, ReconvergeAfterLoopsOfUnequalLength) {
  const auto body = [] __device__() {
    __shared__ int steps[32];
    int count = 0;
    for (int n = threadIdx.x + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) ++count;
    steps[threadIdx.x] = count;
    __syncwarp();
    return steps[26];
  };
  expect_each(on_device<int>(1, 32, body), [](int) { return 111; });
}

DEVICE_TEST(Blocks, CountAtBarriersAndScan) {
  const auto body = [] __device__() {
    using Scan = cub::BlockScan<int, 96>;
    __shared__ Scan::TempStorage storage;
    int sum = 0;
    Scan(storage).InclusiveSum(static_cast<int>(threadIdx.x), sum);
    return sum + __syncthreads_count(threadIdx.x % 3 == 0) + __syncthreads_or(threadIdx.x == 95) +
           __syncthreads_and(threadIdx.x < 95);
  };
  expect_each(on_device<int>(2, 96, body),
              [](int i) { return i % 96 * (i % 96 + 1) / 2 + 32 + 1; });
}

// Lanes of one warp contend for the lock, and each block then waits for those that start later.
DEVICE_TEST(Atomics, SpinLockAndGridBarrier) {
  const auto body = [] __device__() {
    while (atomicCAS(&lock, 0, 1) != 0) {
    }
    *static_cast<volatile int*>(&counter) = *static_cast<volatile int*>(&counter) + 1;
    __threadfence();
    atomicExch(&lock, 0);
    atomicAdd(&float_sum, 0.5F);
    atomicAdd(&half_sum, __floats2half2_rn(1, 2));
    __threadfence();
    atomicAdd(&arrived, 1);
    while (*static_cast<volatile int*>(&arrived) < 120) {
    }
    __threadfence();
    return atomicMax(&counter, 0) +
           static_cast<int>(atomicAdd(&float_sum, 0.0F) +
                            __high2float(atomicAdd(&half_sum, __floats2half2_rn(0, 0))));
  };
  expect_each(on_device<int>(3, 40, body), [](int) { return 120 + 60 + 240; });
}

__global__ void nothing() {}

DEVICE_TEST(Launches, BeyondTheLimitsAreRefused) {
  const auto refused = [](dim3 grid, dim3 block, size_t shared) {
    nothing<<<grid, block, shared>>>();
    return cudaGetLastError() != cudaSuccess;
  };
  EXPECT_TRUE(refused(0, 32, 0));
  EXPECT_TRUE(refused({1, 65536}, 32, 0));
  EXPECT_TRUE(refused(1, 1025, 0));
  EXPECT_TRUE(refused(1, 32, 48 * 1024 + 1));
  EXPECT_FALSE(refused({1, 65535}, 1, 48 * 1024));
}

DEVICE_TEST(Library, Printf) {
  testing::internal::CaptureStdout();
  on_device<int>(1, 32, [] __device__() {
    if (threadIdx.x == 3)
      printf("%s %03d|%-5.1f|%llx %c 100%%\n", "lane", threadIdx.x, 2.5F, 1ULL << 40, 'z');
    return 0;
  });
  cudaDeviceSynchronize();
  fflush(stdout);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "lane 003|2.5  |10000000000 z 100%\n");
}
