// A warp-specialised fp8 GEMM with block scales: c = (a ⊙ a_scale) (b ⊙ b_scale)ᵀ. One thread loads
// tiles with TMA, and two warpgroups multiply them with wgmma.
#include "../sanitizer/hopper.cuh"

using namespace hopper;

constexpr int kRows = 128;  // of a tile of c
constexpr int kColumns = 32;
constexpr int kDepth = 128;  // which one scale covers
constexpr int kStages = 2;
constexpr int kGroup = 128;

struct Stage {
  alignas(1024) uint8_t a[kRows][kDepth];
  alignas(1024) uint8_t b[kColumns][kDepth];
};

struct Problem {
  const float* a_scale;  // for each row and each 128 of depth
  const float* b_scale;  // for each 128 rows and each 128 of depth
  float* c;
  int rows;
  int columns;
  int steps;
  bool frees_early;  // the fault: a stage is handed back before its wgmma has been waited for
};

__global__ void __launch_bounds__(3 * kGroup)
    scaled_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                Problem problem) {
  __shared__ Stage stages[kStages];
  __shared__ Barrier full[kStages];
  __shared__ Barrier empty[kStages];
  const int top = blockIdx.x * kRows;
  const int left = blockIdx.y * kColumns;
  if (threadIdx.x < kStages) {
    full[threadIdx.x].init(1);
    empty[threadIdx.x].init(2);
  }
  __syncthreads();

  if (threadIdx.x < kGroup) {
    for (int step = 0; threadIdx.x == 0 && step < problem.steps; ++step) {
      const int stage = step % kStages;
      empty[stage].wait((step / kStages & 1) ^ 1);
      full[stage].arrive_expecting(sizeof(Stage));
      load_box(stages[stage].a, a, step * kDepth, top, full[stage]);
      load_box(stages[stage].b, b, step * kDepth, left, full[stage]);
    }
    return;
  }

  const int half = threadIdx.x / kGroup - 1;
  const int thread = threadIdx.x % kGroup;
  const int row = top + 64 * half + thread / 32 * 16 + thread % 32 / 4;
  float totals[kColumns / 8][4] = {};
  for (int step = 0; step < problem.steps; ++step) {
    const int stage = step % kStages;
    full[stage].wait(step / kStages & 1);
    Sums sums[kColumns / 8] = {};
#pragma unroll
    for (int part = 0; part < kColumns / 8; ++part) {
#pragma unroll
      for (int k = 0; k < kDepth; k += 32)
        sums[part].add(describe(&stages[stage].a[64 * half][k]),
                       describe(&stages[stage].b[8 * part][k]));
    }
    if (problem.frees_early && thread == 0) empty[stage].arrive();
    for (Sums& part : sums) part.wait();
    if (!problem.frees_early && thread == 0) empty[stage].arrive();
    const float b_scale = problem.b_scale[left / 128 * problem.steps + step];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int own = min(row + i / 2 * 8, problem.rows - 1);
      const float scale = problem.a_scale[own * problem.steps + step] * b_scale;
#pragma unroll
      for (int part = 0; part < kColumns / 8; ++part) totals[part][i] += sums[part].at[i] * scale;
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int own = row + i / 2 * 8;
#pragma unroll
    for (int part = 0; part < kColumns / 8; ++part) {
      if (own < problem.rows)
        problem.c[own * problem.columns + left + 8 * part + thread % 4 * 2 + i % 2] =
            totals[part][i];
    }
  }
}

extern "C" void run(const void* a, const void* b, const float* a_scale, const float* b_scale,
                    float* c, cudaStream_t stream, int rows, int columns, int depth,
                    bool frees_early) {
  scaled_gemm<<<dim3((rows + kRows - 1) / kRows, columns / kColumns), 3 * kGroup, 0, stream>>>(
      map_bytes(a, rows, depth, kRows), map_bytes(b, columns, depth, kColumns),
      {a_scale, b_scale, c, rows, columns, depth / kDepth, frees_early});
}
