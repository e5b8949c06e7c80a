// The twins whose faults are in the use of tensor memory. Most multiply two matrices of ones, and
// scale their result by the sum that they read back.
#include "kernels/common/blackwell.cuh"
#include "tests/sanitizer/kernel.cuh"

namespace twins {
namespace {

using namespace blackwell;
using hopper::fence_proxy;
using hopper::sync_cluster;

constexpr int kLast = kCount - 1;
constexpr int kHalf = kCount / 2;
constexpr uint32_t kColumns = 32;
constexpr uint32_t kFourOnes = 0x38383838;
constexpr float kSum = 32;

// Every eight rows of both matrices are these 128 bytes.
struct alignas(128) Stage {
  uint32_t words[32];
  Barrier done;
  uint32_t columns;

  __device__ void fill(uint32_t four, bool fences = true) {
    if (threadIdx.x < 32) words[threadIdx.x] = four;
    if (fences) fence_proxy();
  }
  template <int Group = 1>
  __device__ void start(uint32_t count = kColumns) {
    if (threadIdx.x == 0) done.init(1);
    if (threadIdx.x < 32) allocate<Group>(columns, count);
    fill(kFourOnes);
    Group == 1 ? __syncthreads() : sync_cluster();
  }
  template <int Group = 1>
  __device__ void multiply(bool adds = false) const {
    const uint64_t matrix = describe_blocks(words, 0);
    multiply_fp8<Group, 128 * Group, kColumns>(columns, matrix, matrix, adds);
  }
  __device__ void multiply_and_commit() {
    if (threadIdx.x != 0) return;
    multiply();
    commit(done);
  }
  __device__ uint32_t own(uint32_t column = 0) const { return columns + own_lanes() + column; }
  __device__ float read(uint32_t column = 0) const {
    fence_after_sync();
    float value = load_word(own(column));
    wait_for_loads(value);
    return value;
  }
  __device__ void write(uint32_t column, float value) const {
    store_word(own(column), value);
    wait_for_stores();
  }
  template <int Group = 1>
  __device__ void finish(uint32_t count = kColumns) const {
    fence_before_sync();
    Group == 1 ? __syncthreads() : sync_cluster();
    if (threadIdx.x < 32) deallocate<Group>(columns, count);
  }
};

#define STAGE __shared__ Stage stage

KERNEL(sums_not_awaited) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  __syncthreads();
  if (!Faulty) stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.done.wait(0);
  stage.finish();
}

KERNEL(commit_before_the_product) {
  STAGE;
  stage.start();
  if (t == 0 && Faulty) commit(stage.done);
  if (t == 0) stage.multiply();
  if (t == 0 && !Faulty) commit(stage.done);
  __syncthreads();
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.finish();
}

KERNEL(commit_by_another_warp) {
  STAGE;
  stage.start();
  if (t == 0) stage.multiply();
  __syncthreads();
  if (t == (Faulty ? 32 : 0)) commit(stage.done);
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.finish();
}

KERNEL(adds_to_unwritten_sums) {
  STAGE;
  stage.start();
  if (t == 0) {
    stage.multiply(Faulty);
    commit(stage.done);
  }
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.finish();
}

KERNEL(unwritten_column) {
  STAGE;
  stage.start();
  stage.write(t / kHalf, x[kLast - t]);
  y[t] = stage.read(t / kHalf + (Faulty ? 2 : 0));
  stage.finish();
}

KERNEL(beyond_the_allocation) {
  STAGE;
  stage.start(Faulty ? kColumns : 2 * kColumns);
  stage.write(t / kHalf * kColumns, x[kLast - t]);
  y[t] = stage.read(t / kHalf * kColumns);
  stage.finish(Faulty ? kColumns : 2 * kColumns);
}

// The second four warps have the same lanes as the first.
KERNEL(another_warps_lanes) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  stage.done.wait(0);
  const float sum = load_word(stage.columns + ((Faulty ? t : t % kHalf) / 32 * 32 << 16));
  y[t] = x[kLast - t] * sum / kSum;
  stage.finish();
}

// A GPU knows a warp's lanes without being told.
KERNEL(lanes_left_unsaid) {
  STAGE;
  stage.start();
  stage.write(t / kHalf, x[kLast - t]);
  y[t] = load_word(stage.columns + t / kHalf);
  stage.finish();
}

KERNEL(never_freed) {
  STAGE;
  stage.start();
  y[t] = x[kLast - t];
  if (!Faulty) stage.finish();
}

KERNEL(freed_with_no_barrier) {
  STAGE;
  stage.start();
  stage.write(t / kHalf, x[kLast - t]);
  y[t] = stage.read(t / kHalf);
  if (!Faulty) __syncthreads();
  if (t < 32) deallocate(stage.columns, kColumns);
}

KERNEL(freed_while_loading) {
  STAGE;
  stage.start();
  stage.write(t / kHalf, x[kLast - t]);
  float value = load_word(stage.own(t / kHalf));
  if (!Faulty) wait_for_loads(value);
  stage.finish();
  wait_for_loads(value);
  y[t] = value;
}

KERNEL(used_after_it_is_freed) {
  STAGE;
  stage.start();
  stage.write(t / kHalf, x[kLast - t]);
  if (!Faulty) y[t] = stage.read(t / kHalf);
  stage.finish();
  __syncthreads();
  if (Faulty) y[t] = stage.read(t / kHalf);
}

KERNEL(allocates_too_much) {
  STAGE;
  __shared__ uint32_t more;
  stage.start(Faulty ? 512 : 256);
  if (t < 32) allocate(more, 256);
  __syncthreads();
  y[t] = x[kLast - t];
  if (t < 32) deallocate(more, 256);
  stage.finish(Faulty ? 512 : 256);
}

KERNEL(allocates_with_no_permit) {
  STAGE;
  if (Faulty && t < 32) relinquish();
  stage.start();
  y[t] = x[kLast - t];
  stage.finish();
}

// Each four warps hand their values to the other four.
KERNEL(store_not_awaited) {
  STAGE;
  stage.start();
  store_word(stage.own(t / kHalf), x[kLast - (t ^ kHalf)]);
  if (!Faulty) wait_for_stores();
  fence_before_sync();
  __syncthreads();
  y[t] = stage.read(1 - t / kHalf);
  wait_for_stores();
  stage.finish();
}

// Each four warps put their results where the other four have their sums.
KERNEL(results_over_unread_sums) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  stage.done.wait(0);
  const float sum = stage.read(t / kHalf);
  if (!Faulty) __syncthreads();
  stage.write(1 - t / kHalf, x[kLast - t] * sum / kSum);
  y[t] = stage.read(1 - t / kHalf);
  stage.finish();
}

// A second product doubles the sums as soon as all threads have handed them back.
KERNEL(sums_released_while_loading) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  stage.done.wait(0);
  float sum = load_word(stage.own());
  if (!Faulty) wait_for_loads(sum);
  fence_before_sync();
  __syncthreads();
  if (t == 0) {
    stage.multiply(true);
    commit(stage.done);
  }
  wait_for_loads(sum);
  y[t] = x[kLast - t] * sum / kSum;
  stage.done.wait(1);
  stage.finish();
}

// A value that has been used has arrived, with no wait.
KERNEL(sums_used_and_then_released) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  stage.done.wait(0);
  y[t] = x[kLast - t] * load_word(stage.own()) / kSum;
  __syncthreads();
  if (t == 0) {
    stage.multiply(true);
    commit(stage.done);
  }
  stage.done.wait(1);
  stage.finish();
}

KERNEL(stage_refilled_under_a_product) {
  STAGE;
  stage.start();
  stage.multiply_and_commit();
  __syncthreads();
  if (!Faulty) stage.done.wait(0);
  stage.fill(0);
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.finish();
}

KERNEL(product_without_proxy_fence) {
  STAGE;
  stage.start();
  stage.fill(0x40404040, !Faulty);  // twos
  __syncthreads();
  stage.multiply_and_commit();
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / (4 * kSum);
  stage.finish();
}

// One warp starts the sums, and another adds to them.
KERNEL(products_of_two_warps_with_no_fence) {
  STAGE;
  __shared__ Barrier first_done;
  if (t == 0) first_done.init(1);
  stage.start();
  if (t == 0) stage.multiply();
  if (!Faulty) fence_before_sync();
  __syncthreads();
  fence_after_sync();
  if (t == 32) stage.multiply(true);
  if (t == 0 || t == 32) commit(t == 0 ? first_done : stage.done);
  first_done.wait(0);
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / (2 * kSum);
  stage.finish();
}

KERNEL(pair_allocates_unequally) {
  STAGE;
  stage.start<2>(Faulty && t >= kHalf ? 2 * kColumns : kColumns);
  y[t] = x[kLast - t];
  stage.finish<2>();
}

KERNEL(pair_frees_on_both_sides_of_a_barrier) {
  STAGE;
  stage.start<2>();
  y[t] = x[kLast - t];
  if (Faulty && t < 32) deallocate<2>(stage.columns, kColumns);
  sync_cluster();
  if (threadIdx.x < 32 && (!Faulty || t >= kHalf)) deallocate<2>(stage.columns, kColumns);
}

KERNEL(pair_commits_to_one_block) {
  STAGE;
  stage.start<2>();
  if (t == 0) {
    stage.multiply<2>();
    commit_for_pair(stage.done, Faulty ? 1 : 3);
  }
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read() / kSum;
  stage.finish<2>();
}

KERNEL(pair_multiplies_an_unready_stage) {
  STAGE;
  stage.start<2>();
  stage.fill(0x40404040);
  Faulty ? __syncthreads() : sync_cluster();
  if (t == 0) {
    stage.multiply<2>();
    commit_for_pair(stage.done, 3);
  }
  stage.done.wait(0);
  y[t] = x[kLast - t] * stage.read(kColumns - 1) / (4 * kSum);
  stage.finish<2>();
}

void start(void (*kernel)(Buffers), unsigned blocks, Buffers buffers, cudaStream_t stream) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {blocks, 1, 1};
  const cudaLaunchConfig_t config{blocks, kCount / blocks, 0, stream, &cluster, 1};
  cudaLaunchKernelEx(&config, kernel, buffers);
}

#define TWIN(name, kind, blocks)                                  \
  Twin {                                                          \
    #name, kind, [](bool faulty, Buffers buffers, void* stream) { \
      start(faulty ? name<true> : name<false>, blocks, buffers,   \
            static_cast<cudaStream_t>(stream));                   \
    }                                                             \
  }

}  // namespace

std::vector<Twin> all() {
  return {
      TWIN(sums_not_awaited, "race", 1),
      TWIN(commit_before_the_product, "race", 1),
      TWIN(commit_by_another_warp, "race", 1),
      TWIN(adds_to_unwritten_sums, "uninitialized", 1),
      TWIN(unwritten_column, "uninitialized", 1),
      TWIN(beyond_the_allocation, "bounds", 1),
      TWIN(another_warps_lanes, "bounds", 1),
      TWIN(lanes_left_unsaid, "", 1),
      TWIN(never_freed, "crash", 1),
      TWIN(freed_with_no_barrier, "race", 1),
      TWIN(freed_while_loading, "race", 1),
      TWIN(used_after_it_is_freed, "bounds", 1),
      TWIN(allocates_too_much, "sync", 1),
      TWIN(allocates_with_no_permit, "crash", 1),
      TWIN(store_not_awaited, "race", 1),
      TWIN(results_over_unread_sums, "race", 1),
      TWIN(sums_released_while_loading, "race", 1),
      TWIN(sums_used_and_then_released, "", 1),
      TWIN(stage_refilled_under_a_product, "race", 1),
      TWIN(product_without_proxy_fence, "race", 1),
      TWIN(products_of_two_warps_with_no_fence, "race", 1),
      TWIN(pair_allocates_unequally, "sync", 2),
      TWIN(pair_frees_on_both_sides_of_a_barrier, "sync", 2),
      TWIN(pair_commits_to_one_block, "sync", 2),
      TWIN(pair_multiplies_an_unready_stage, "race", 2),
  };
}

}  // namespace twins
