#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>

#include "tests/sanitizer/kernel.cuh"

namespace twins {
namespace {

constexpr int kLast = kCount - 1;
constexpr unsigned kAll = ~0U;

KERNEL(read_past_end) { y[t] = x[kLast - t + Faulty]; }
KERNEL(read_before_start) { y[t] = x[kLast - t - Faulty]; }
KERNEL(write_past_end) { y[kLast - t + Faulty] = x[t]; }
KERNEL(atomic_past_end) { atomicExch(&y[kLast - t + Faulty], x[t]); }

KERNEL(shared_overrun) {
  extern __shared__ float tile[];
  tile[t + Faulty * 4 * kCount] = x[t];
  __syncthreads();
  y[t] = tile[kLast - t];
}

KERNEL(misaligned_vector) {
  const float2 pair = *reinterpret_cast<const float2*>(x + (kLast - t) / 2 * 2 - (Faulty && t < 8));
  y[t] = t % 2 == 0 ? pair.y : pair.x;
}

KERNEL(misaligned_shared) {
  __shared__ __align__(16) float tile[kCount + 2];
  tile[t + Faulty] = x[t];
  __syncthreads();
  const float2 pair = *reinterpret_cast<const float2*>(tile + Faulty + (kLast - t) / 2 * 2);
  y[t] = t % 2 == 0 ? pair.y : pair.x;
}

KERNEL(no_barrier_after_write) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  if (!Faulty) __syncthreads();
  y[t] = tile[kLast - t];
}

KERNEL(no_barrier_before_reuse) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  __syncthreads();
  const float value = tile[kLast - t];
  if (!Faulty) __syncthreads();
  tile[t] = value;
  __syncthreads();
  y[t] = tile[t];
}

KERNEL(two_writers) {
  __shared__ float tile[kCount];
  if (Faulty && t == 0) tile[kLast] = 0;
  tile[t] = x[t];
  __syncthreads();
  y[t] = tile[kLast - t];
}

KERNEL(no_syncwarp) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  if (!Faulty) __syncwarp();
  y[kLast - (t ^ 1)] = tile[t ^ 1];
}

KERNEL(syncwarp_for_a_block) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  Faulty ? __syncwarp() : __syncthreads();
  y[t] = tile[kLast - t];
}

KERNEL(plain_counter) {
  __shared__ int count;
  if (t == 0) count = 0;
  __syncthreads();
  Faulty ? ++count : atomicAdd(&count, 1);
  __syncthreads();
  y[t] = x[kLast - t] + static_cast<float>(count - kCount);
}

KERNEL(zeroed_too_late) {
  __shared__ int count;
  if (t == 0) count = 0;
  if (!Faulty) __syncthreads();
  atomicAdd(&count, 1);
  __syncthreads();
  y[t] = x[kLast - t] + static_cast<float>(count - kCount);
}

KERNEL(copy_not_awaited) {
  __shared__ float tile[kCount];
  __pipeline_memcpy_async(&tile[t], &x[t], sizeof(float));
  __pipeline_commit();
  if (!Faulty) __pipeline_wait_prior(0);
  __syncthreads();
  y[t] = tile[kLast - t];
  __pipeline_wait_prior(0);
}

KERNEL(reused_cub_storage) {
  using Reduce = cub::BlockReduce<float, kCount>;
  __shared__ Reduce::TempStorage storage;
  const float first = Reduce(storage).Sum(t == 40 ? x[kLast] : 0);
  if (!Faulty) __syncthreads();
  const float second = Reduce(storage).Sum(t == 40 ? x[kLast - 1] : 0);
  if (t > 1) y[t] = x[kLast - t];
  if (t == 0) *reinterpret_cast<float2*>(y) = {first, second};
}

KERNEL(tile_group_for_a_block) {
  __shared__ float tile[kCount];
  const auto block = cooperative_groups::this_thread_block();
  tile[t] = x[t];
  Faulty ? cooperative_groups::tiled_partition<16>(block).sync() : block.sync();
  y[t] = tile[kLast - t];
}

KERNEL(global_without_barrier) {
  scratch[t] = x[t];
  if (!Faulty) __syncthreads();
  y[t] = scratch[kLast - t];
}

KERNEL(overlapping_blocks) {
  if (Faulty && t == 0) y[kLast] = 0;
  y[t] = x[kLast - t];
}

// The last block to finish does the work, on what the others have left for it.
__device__ unsigned finished[2];
KERNEL(no_fence) {
  __shared__ bool is_last;
  scratch[t] = x[t];
  if (!Faulty) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(&finished[Faulty], gridDim.x - 1) == gridDim.x - 1;
  if (threadIdx.x == 0) __threadfence();
  __syncthreads();
  for (int i = threadIdx.x; is_last && i < kCount; i += blockDim.x) y[i] = scratch[kLast - i];
}

KERNEL(unwritten_global) {
  if (!Faulty) scratch[t] = 0;
  __syncthreads();
  y[t] = x[kLast - t] + 0 * scratch[t];
}

KERNEL(unwritten_accumulator) {
  if (!Faulty) y[t] = 0;
  atomicAdd(&y[t], x[kLast - t]);
}

// fmaxf drops a NaN, so the usual poison alone would show nothing.
KERNEL(unwritten_under_max) {
  __shared__ float floor[kCount];
  if (!Faulty || t != 7) floor[t] = -INFINITY;
  __syncthreads();
  y[t] = fmaxf(x[kLast - t], floor[kLast - t]);
}

KERNEL(unwritten_index) {
  __shared__ int shift[kCount];
  if (!Faulty || t != 7) shift[t] = 0;
  __syncthreads();
  y[t] = x[kLast - t - 512 * shift[kLast - t]];
}

KERNEL(unwritten_register) {
  float zero;
  asm volatile(
      "{ .reg .pred p; .reg .f32 r; setp.ne.s32 p, %1, 7; @p mov.f32 r, 0f00000000; mov.f32 %0, r; "
      "}"
      : "=f"(zero)
      : "r"(Faulty ? t : 0));
  y[t] = x[kLast - t] + zero;
}

KERNEL(lane_outside_its_mask) { y[kLast - t] = __shfl_sync(Faulty ? kAll >> 1 : kAll, x[t], t); }

KERNEL(shuffle_from_a_skipped_lane) {
  float value = x[t];
  if (!Faulty || t % 32 < 20) value = __shfl_xor_sync(kAll, value, 16);
  y[kLast - (t ^ 16)] = value;
}

KERNEL(barriers_in_two_branches) {
  __shared__ float tile[kCount];
  if (Faulty && t % 2 == 0) {
    tile[t] = x[t];
    asm volatile("bar.sync 0; // even" ::: "memory");
  } else {
    tile[t] = x[t] + 0.0F;
    asm volatile("bar.sync 0; // odd" ::: "memory");
  }
  y[t] = tile[kLast - t];
}

KERNEL(barrier_for_some) {
  const float value = x[kLast - t];
  if (!Faulty || t < 100) __syncthreads();
  y[t] = value;
}

KERNEL(default_stream) { y[t] = x[kLast - t]; }

// These have no fault either way, and do what looks like one.

KERNEL(dropped_race) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  scratch[t] = tile[kLast - t];
  __syncthreads();
  y[t] = tile[kLast - t];
}

KERNEL(guarded_cub_load) {
  using Load = cub::BlockLoad<float, kCount, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  __shared__ Load::TempStorage storage;
  float items[2];
  Load(storage).Load(x, items, kCount);
  for (int i = 0; i < 2 && 2 * t + i < kCount; ++i) y[kLast - 2 * t - i] = items[i];
}

KERNEL(early_return) {
  __shared__ float tile[kCount];
  tile[t] = x[t];
  if (t >= 40) return;
  __syncthreads();
  for (int i = t; i < kCount; i += 40) y[i] = tile[kLast - i];
}

// Multiplies by a matrix that reverses the columns, in three pieces that each fit a half.
KERNEL(warp_matrices) {
  using namespace nvcuda;
  __shared__ __align__(32) __nv_bfloat16 pieces[3][kCount];
  __shared__ __align__(32) __nv_bfloat16 reversal[kCount];
  float rest = x[(15 - t / 16) * 16 + t % 16];
  for (auto& piece : pieces) rest -= __bfloat162float(piece[t] = __float2bfloat16(rest));
  reversal[t] = __float2bfloat16(t / 16 + t % 16 == 15 ? 1 : 0);
  __syncthreads();
  if (t >= 32) return;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(b, reversal, 16);
  for (const auto& piece : pieces) {
    wmma::load_matrix_sync(a, piece, 16);
    wmma::mma_sync(sum, a, b, sum);
  }
  wmma::store_matrix_sync(y, sum, 16, wmma::mem_row_major);
}

template <auto Right, auto Wrong, int Blocks, bool Stray>
void launch(bool faulty, Buffers buffers, void* stream) {
  auto* const on = static_cast<cudaStream_t>(faulty && Stray ? nullptr : stream);
  (faulty ? Wrong : Right)<<<Blocks, kCount / Blocks, kCount * sizeof(float), on>>>(buffers);
}

#define TWIN_ON(name, kind, blocks, stray) \
  Twin { #name, kind, launch<name<false>, name<true>, blocks, stray> }
#define TWIN(name, kind) TWIN_ON(name, kind, 1, false)

const Twin kTwins[] = {
    TWIN(read_past_end, "bounds"),
    TWIN(read_before_start, "bounds"),
    TWIN(write_past_end, "bounds"),
    TWIN(atomic_past_end, "bounds"),
    TWIN(shared_overrun, "bounds"),
    TWIN(misaligned_vector, "misaligned"),
    TWIN(misaligned_shared, "misaligned"),
    TWIN(no_barrier_after_write, "race"),
    TWIN(no_barrier_before_reuse, "race"),
    TWIN(two_writers, "race"),
    TWIN(no_syncwarp, "race"),
    TWIN(syncwarp_for_a_block, "race"),
    TWIN(plain_counter, "race"),
    TWIN(zeroed_too_late, "race"),
    TWIN(copy_not_awaited, "race"),
    TWIN(reused_cub_storage, "race"),
    TWIN(tile_group_for_a_block, "race"),
    TWIN(global_without_barrier, "race"),
    TWIN(unwritten_global, "uninitialized"),
    TWIN(unwritten_accumulator, "uninitialized"),
    TWIN(unwritten_under_max, "uninitialized"),
    TWIN(unwritten_index, "uninitialized"),
    TWIN(unwritten_register, "uninitialized"),
    TWIN(lane_outside_its_mask, "sync"),
    TWIN(shuffle_from_a_skipped_lane, "sync"),
    TWIN(barriers_in_two_branches, "sync"),
    TWIN(barrier_for_some, "sync"),
    TWIN(dropped_race, ""),
    TWIN(guarded_cub_load, ""),
    TWIN(early_return, ""),
    TWIN(warp_matrices, ""),
    TWIN_ON(overlapping_blocks, "race", 4, false),
    TWIN_ON(no_fence, "race", 4, false),
    TWIN_ON(default_stream, "stream", 1, true),
};

}  // namespace

std::vector<Twin> all() { return {std::begin(kTwins), std::end(kTwins)}; }

}  // namespace twins
