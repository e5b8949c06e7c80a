// The fp8 product with block scales. On Hopper it is warp-specialised: one thread loads tiles with
// TMA, and two warpgroups multiply them with wgmma. Other GPUs take a plain loop.
#pragma once

#include <cuda_fp8.h>

#include "kernels/common/device.cuh"
#include "kernels/common/hopper.cuh"
#include "kernels/scaled_gemm/launch.h"

namespace kernels {
namespace scaled {

constexpr int kRows = 128;  // of a tile of c
constexpr int kColumns = 32;
constexpr int kStages = 2;
constexpr int kGroup = 128;

struct Stage {
  alignas(1024) uint8_t a[kRows][kScaledDepth];
  alignas(1024) uint8_t b[kColumns][kScaledDepth];
};

using Parts = hopper::Sums[kColumns / 8];

}  // namespace scaled

struct ScaledGemmSteps {
  // The loader may have a stage back only once the products have read it.
  __device__ static void finish_stage(scaled::Parts& parts, hopper::Barrier& empty, bool leads) {
    for (hopper::Sums& part : parts) part.wait();
    if (leads) empty.arrive();
  }
};

namespace scaled {

template <class Steps>
__device__ void multiply_tiles(const ScaledGemmLaunch& p, Stage* stages, hopper::Barrier* full,
                               hopper::Barrier* empty) {
  const int half = threadIdx.x / kGroup - 1;
  const int thread = threadIdx.x % kGroup;
  const int64_t row = int64_t{blockIdx.x} * kRows + 64 * half + thread / 32 * 16 + thread % 32 / 4;
  const int64_t left = int64_t{blockIdx.y} * kColumns;
  float totals[kColumns / 8][4] = {};
  for (int step = 0; step < p.steps; ++step) {
    const int stage = step % kStages;
    full[stage].wait(step / kStages & 1);
    Parts parts = {};
#pragma unroll
    for (int part = 0; part < kColumns / 8; ++part) {
#pragma unroll
      for (int k = 0; k < kScaledDepth; k += 32)
        parts[part].add(hopper::describe(&stages[stage].a[64 * half][k]),
                        hopper::describe(&stages[stage].b[8 * part][k]));
    }
    Steps::finish_stage(parts, empty[stage], thread == 0);
    const float b_scale = p.b_scale[left / kScaledDepth * p.steps + step];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float scale = p.a_scale[min(row + i / 2 * 8, p.rows - 1) * p.steps + step] * b_scale;
#pragma unroll
      for (int part = 0; part < kColumns / 8; ++part) totals[part][i] += parts[part].at[i] * scale;
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t own = row + i / 2 * 8;
#pragma unroll
    for (int part = 0; part < kColumns / 8; ++part) {
      if (own < p.rows)
        p.c[own * p.columns + left + 8 * part + thread % 4 * 2 + i % 2] = totals[part][i];
    }
  }
}

template <class Steps>
__global__ void __launch_bounds__(3 * kGroup)
    gemm_in_stages(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                   ScaledGemmLaunch p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ Stage stages[kStages];
  __shared__ hopper::Barrier full[kStages];
  __shared__ hopper::Barrier empty[kStages];
  if (threadIdx.x < kStages) {
    full[threadIdx.x].init(1);
    empty[threadIdx.x].init(2);
  }
  __syncthreads();
  if (threadIdx.x >= kGroup) return multiply_tiles<Steps>(p, stages, full, empty);
  for (int step = 0; threadIdx.x == 0 && step < p.steps; ++step) {
    const int stage = step % kStages;
    empty[stage].wait((step / kStages & 1) ^ 1);
    full[stage].arrive_expecting(sizeof(Stage));
    hopper::load_box(stages[stage].a, a, step * kScaledDepth, blockIdx.x * kRows, full[stage]);
    hopper::load_box(stages[stage].b, b, step * kScaledDepth, blockIdx.y * kColumns, full[stage]);
  }
#endif
}

// A block for each row.
template <class Fp8>
__global__ void gemm_by_rows(ScaledGemmLaunch p) {
  const int64_t row = blockIdx.x;
  for_each(p.columns, [&](int64_t column) {
    const auto* a = reinterpret_cast<const Fp8*>(p.a) + row * p.steps * kScaledDepth;
    const auto* b = reinterpret_cast<const Fp8*>(p.b) + column * p.steps * kScaledDepth;
    float total = 0;
    for (int64_t step = 0; step < p.steps; ++step) {
      float sum = 0;
      for (int k = 0; k < kScaledDepth; ++k) sum += float(*a++) * float(*b++);
      total +=
          sum * p.a_scale[row * p.steps + step] * p.b_scale[column / kScaledDepth * p.steps + step];
    }
    p.c[row * p.columns + column] = total;
  });
}

}  // namespace scaled

template <class Steps, class T>
void enqueue(const ScaledGemmLaunch& p, Steps, T, cudaStream_t stream) {
  using namespace scaled;
  int device = 0;
  int major = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  if (major != 9) return gemm_by_rows<__nv_fp8_e4m3><<<p.rows, kGroup, 0, stream>>>(p);
  const int64_t depth = p.steps * kScaledDepth;
  const dim3 tiles(ceil_div(p.rows, kRows), p.columns / kColumns);
  gemm_in_stages<Steps>
      <<<tiles, 3 * kGroup, 0, stream>>>(hopper::map_bytes(p.a, p.rows, depth, kRows),
                                         hopper::map_bytes(p.b, p.columns, depth, kColumns), p);
}

}  // namespace kernels
