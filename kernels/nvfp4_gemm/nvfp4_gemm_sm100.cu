// The NVFP4 product. On sm_100 one thread loads stages with TMA, another multiplies them into
// tensor memory, and then all read the sums. Other GPUs take a thread for each sum.
#include <cuda_fp8.h>

#include "kernels/common/blackwell.cuh"
#include "kernels/nvfp4_gemm/tile_scales.cuh"

namespace kernels {
namespace {

constexpr int kStepBytes = 8 * kNvfp4StepScales;  // of a row
constexpr int kProducts = kNvfp4StepScales / 4;   // in a step
constexpr int kStages = 2;

struct alignas(1024) Stage {
  uint8_t pairs[2][kNvfp4Rows * kStepBytes];
  uint8_t scales[2][kProducts * kTiledBytes];
};

#ifdef __CUDA_ARCH_FEAT_SM100_ALL
using namespace blackwell;

constexpr uint32_t kColumns = 256;  // the sums, and then the scales of one step

struct Pipeline {
  Barrier full[kStages];
  Barrier empty[kStages];
  Barrier done;
  uint32_t sums;
};

__device__ void load_stages(const CUtensorMap& a, const CUtensorMap& b, const Nvfp4Launch& p,
                            Stage* stages, Pipeline& pipeline) {
  for (int step = 0; step < p.steps; ++step) {
    Stage& stage = stages[step % kStages];
    Barrier& full = pipeline.full[step % kStages];
    pipeline.empty[step % kStages].wait(step / kStages % 2 ^ 1);
    full.arrive_expecting(sizeof(Stage));
    for (int side = 0; side < 2; ++side) {
      const int row = (side == 0 ? blockIdx.x : blockIdx.y) * kNvfp4Rows;
      const uint8_t* scales =
          (side == 0 ? p.a : p.b).tiled + tiled_place(row, step * kNvfp4StepScales, p.steps);
      hopper::load_box(stage.pairs[side], side == 0 ? a : b, step * kStepBytes, row, full);
      hopper::load(stage.scales[side], scales, sizeof(stage.scales[side]), full);
    }
  }
}

__device__ void multiply_stages(int64_t steps, const Stage* stages, Pipeline& pipeline) {
  for (int step = 0; step < steps; ++step) {
    const Stage& stage = stages[step % kStages];
    pipeline.full[step % kStages].wait(step / kStages % 2);
    fence_after_sync();
    for (int i = 0; i < kProducts; ++i) {
      const uint32_t scales = pipeline.sums + kNvfp4Rows + 8 * i;
      for (int side = 0; side < 2; ++side)
        copy_to_all_warps(scales + 4 * side,
                          describe_blocks(stage.scales[side] + i * kTiledBytes, 128));
      multiply_nvfp4<kNvfp4Rows>(pipeline.sums, describe_swizzled(stage.pairs[0] + 32 * i),
                                 describe_swizzled(stage.pairs[1] + 32 * i), scales, scales + 4,
                                 step + i > 0);
    }
    commit(pipeline.empty[step % kStages]);
  }
  commit(pipeline.done);
}

__device__ void store_sums(const Nvfp4Launch& p, uint32_t sums) {
  const int64_t row = int64_t{blockIdx.x} * kNvfp4Rows + threadIdx.x;
  const int64_t first = int64_t{blockIdx.y} * kNvfp4Rows;
  for (int column = 0; column < kNvfp4Rows && first + column < p.b.rows; column += 8) {
    float values[8];
    load_words(values, sums + own_lanes() + column);
    for (int i = 0; i < 8; ++i) {
      if (row < p.a.rows && first + column + i < p.b.rows)
        p.c[row * p.b.rows + first + column + i] = values[i];
    }
  }
}
#endif

__global__ void __launch_bounds__(kNvfp4Rows)
    nvfp4_in_tensor_memory(const __grid_constant__ CUtensorMap a,
                           const __grid_constant__ CUtensorMap b, const Nvfp4Launch p) {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
  extern __shared__ uint8_t room[];
  __shared__ Pipeline pipeline;
  auto* stages = reinterpret_cast<Stage*>(room + (0 - shared(room)) % alignof(Stage));
  if (threadIdx.x == 0) {
    for (int i = 0; i < kStages; ++i) {
      pipeline.full[i].init(1);
      pipeline.empty[i].init(1);
    }
    pipeline.done.init(1);
  }
  __syncwarp();
  if (threadIdx.x < 32) {
    allocate(pipeline.sums, kColumns);
    relinquish();
  }
  __syncthreads();
  if (threadIdx.x == 0) load_stages(a, b, p, stages, pipeline);
  if (threadIdx.x == 32) multiply_stages(p.steps, stages, pipeline);
  __syncwarp();
  pipeline.done.wait(0);
  fence_after_sync();
  store_sums(p, pipeline.sums);
  fence_before_sync();
  __syncthreads();
  if (threadIdx.x < 32) deallocate(pipeline.sums, kColumns);
#endif
}

// The eight factors in a word of a row, which are zeros beyond its end.
__device__ uint32_t eight_at(const Nvfp4Matrix& matrix, int64_t row, int64_t word, int64_t scales) {
  return word < 2 * scales
             ? reinterpret_cast<const uint32_t*>(matrix.pairs)[row * 2 * scales + word]
             : 0;
}

// Twice the value.
__device__ int doubled(uint32_t code) {
  const int magnitude = 0xc8643210 >> (code & 7) * 4 & 15;
  return (code & 8) != 0 ? -magnitude : magnitude;
}

// Like the other kernel, it takes whole steps.
__global__ void nvfp4_by_sums(const Nvfp4Launch p) {
  const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= p.a.rows * p.b.rows) return;
  const int64_t row = at / p.b.rows;
  const int64_t column = at % p.b.rows;
  float total = 0;
  for (int64_t scale = 0; scale < p.steps * kNvfp4StepScales; ++scale) {
    const auto scale_of = [&](const Nvfp4Matrix& matrix, int64_t line) {
      return float(
          reinterpret_cast<const __nv_fp8_e4m3*>(matrix.tiled)[tiled_place(line, scale, p.steps)]);
    };
    int sum = 0;
    for (int half = 0; half < 2; ++half) {
      const uint32_t left = eight_at(p.a, row, 2 * scale + half, p.scales);
      const uint32_t right = eight_at(p.b, column, 2 * scale + half, p.scales);
      for (int shift = 0; shift < 32; shift += 4)
        sum += doubled(left >> shift) * doubled(right >> shift);
    }
    total += 0.25F * sum * scale_of(p.a, row) * scale_of(p.b, column);
  }
  p.c[at] = total;
}

bool has_tensor_memory() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, nvfp4_in_tensor_memory);
  return attributes.ptxVersion == 100;
}

}  // namespace

void multiply_tiled(const Nvfp4Launch& p, cudaStream_t stream) {
  if (!has_tensor_memory())
    return nvfp4_by_sums<<<ceil_div(p.a.rows * p.b.rows, kNvfp4Rows), kNvfp4Rows, 0, stream>>>(p);
  constexpr int bytes = kStages * sizeof(Stage) + alignof(Stage);
  cudaFuncSetAttribute(nvfp4_in_tensor_memory, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  const dim3 tiles(ceil_div(p.a.rows, kNvfp4Rows), ceil_div(p.b.rows, kNvfp4Rows));
  const auto map = [&](const Nvfp4Matrix& matrix) {
    return hopper::map_bytes(matrix.pairs, matrix.rows, 8 * p.scales, kNvfp4Rows);
  };
  nvfp4_in_tensor_memory<<<tiles, kNvfp4Rows, bytes, stream>>>(map(p.a), map(p.b), p);
}

template void launch_with<Nvfp4Steps>(const Nvfp4Launch&, void*);

}  // namespace kernels
