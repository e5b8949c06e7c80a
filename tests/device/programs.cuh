// Runs a lambda on the device, and compares what it gives with the host.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "harness/numbers/random.h"

template <class T, class F>
__global__ void store_results(T* results, F body) {
  results[blockIdx.x * blockDim.x + threadIdx.x] = body();
}

// What `body` returns in each thread.
template <class T, class F>
std::vector<T> on_device(int blocks, int threads, F body, size_t shared_bytes = 0) {
  std::vector<T> results(blocks * threads);
  T* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, results.size() * sizeof(T)), cudaSuccess);
  store_results<<<blocks, threads, shared_bytes>>>(memory, body);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaMemcpy(results.data(), memory, results.size() * sizeof(T), cudaMemcpyDeviceToHost),
            cudaSuccess);
  cudaFree(memory);
  return results;
}

// Random bits, often cut short or set to an edge value.
__host__ __device__ inline uint64_t operand(unsigned thread, unsigned which) {
  const uint64_t bits = fusecheck::mix(thread, which);
  const uint64_t edges[] = {
      0, 1, ~uint64_t{0}, 0x7fffffff, 0x80000000, uint64_t{1} << 63, bits >> 58, bits >> 40};
  return bits % 3 == 0 ? edges[(bits >> 8) % 8] : bits;
}

template <class T, class F>
struct OnOperands {
  F function;
  __device__ T operator()() const {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    return static_cast<T>(function(operand(i, 0), operand(i, 1), operand(i, 2)));
  }
};

// `device` and `host` map three operands to a result, and must agree.
template <class T, class Device, class Host>
void expect_agreement(const char* what, Device device, Host host) {
  const auto results = on_device<T>(8, 128, OnOperands<T, Device>{device});
  for (unsigned i = 0; i < results.size(); ++i) {
    const auto expected = static_cast<T>(host(operand(i, 0), operand(i, 1), operand(i, 2)));
    ASSERT_EQ(results[i], expected) << what << std::hex << " of " << operand(i, 0) << ", "
                                    << operand(i, 1) << ", " << operand(i, 2);
  }
}

// The two expressions see the operands as a, b and c.
#define AGREE(T, on_gpu, on_host)                                                    \
  expect_agreement<T>(                                                               \
      #on_gpu, [] __device__(uint64_t a, uint64_t b, uint64_t c) { return on_gpu; }, \
      [](uint64_t a, uint64_t b, uint64_t c) { return on_host; })
#define SAME(T, expression) AGREE(T, expression, expression)

// nvcc allows no device lambda in a private member, which a gtest body is.
#define DEVICE_TEST(suite, name)       \
  void suite##name();                  \
  TEST(suite, name) { suite##name(); } \
  void suite##name()
