// The twins whose faults are in Hopper's asynchronous instructions.
#include "kernels/common/hopper.cuh"
#include "tests/sanitizer/kernel.cuh"

namespace twins {
namespace {

using namespace hopper;

constexpr int kLast = kCount - 1;
constexpr int kHalf = kCount / 2;
constexpr uint32_t kBytes = kCount * sizeof(float);

// Each test of a load has this tile, and its barrier.
#define TILE(arrivals)                        \
  __shared__ alignas(128) float tile[kCount]; \
  __shared__ Barrier full;                    \
  if (threadIdx.x == 0) full.init(arrivals)

KERNEL(load_not_awaited) {
  TILE(1);
  if (t == 0) {
    full.arrive_expecting(kBytes);
    load(tile, x, kBytes, full);
  }
  __syncthreads();
  if (!Faulty) full.wait(0);
  y[t] = tile[kLast - t];
  full.wait(0);
}

KERNEL(wrong_parity) {
  TILE(1);
  if (t == 0) {
    full.arrive_expecting(kBytes);
    load(tile, x, kBytes, full);
  }
  __syncthreads();
  full.wait(Faulty ? 1 : 0);
  y[t] = tile[kLast - t];
}

KERNEL(too_few_bytes) {
  TILE(1);
  if (t == 0) {
    full.arrive_expecting(Faulty ? kBytes / 2 : kBytes);
    load(tile, x, kBytes / 2, full);
    load(tile + kHalf, x + kHalf, kBytes / 2, full);
  }
  __syncthreads();
  full.wait(0);
  y[t] = tile[kLast - t];
}

KERNEL(too_many_bytes) {
  TILE(1);
  __syncthreads();
  if (t == 0) {
    full.arrive_expecting(Faulty ? 2 * kBytes : kBytes);
    load(tile, x, kBytes, full);
  }
  full.wait(0);
  y[t] = tile[kLast - t];
}

KERNEL(too_few_arrivals) {
  TILE(kCount);
  __syncthreads();
  tile[t] = x[t];
  if (!Faulty || t % 32 == 0) full.arrive();
  full.wait(0);
  y[t] = tile[kLast - t];
}

// Warp 0 loads each half into one stage, and the last four warps read it.
KERNEL(stage_freed_before_it_is_read) {
  TILE(1);
  __shared__ Barrier empty;
  if (t == 0) empty.init(kHalf);
  __syncthreads();
  for (int half = 0; half < 2; ++half) {
    if (t == 0) {
      empty.wait(half ^ 1);
      full.arrive_expecting(kBytes / 2);
      load(tile, x + half * kHalf, kBytes / 2, full);
    } else if (t >= kHalf) {
      full.wait(half);
      if (Faulty) empty.arrive();
      y[kLast - half * kHalf - (t - kHalf)] = tile[t - kHalf];
      if (!Faulty) empty.arrive();
    }
  }
}

KERNEL(store_without_proxy_fence) {
  __shared__ alignas(128) float tile[kCount];
  tile[kLast - t] = x[t];
  if (!Faulty) fence_proxy();
  __syncthreads();
  if (t == 0) store(y, tile, kBytes);
  wait_until_stored();
}

KERNEL(source_reused_before_it_is_read) {
  __shared__ alignas(128) float tile[kHalf];
  for (int half = 0; half < 2; ++half) {
    if (t < kHalf) tile[t] = x[kLast - half * kHalf - t];
    fence_proxy();
    __syncthreads();
    if (t == 0) store(y + half * kHalf, tile, kBytes / 2);
    if (!Faulty) wait_until_read();
    __syncthreads();
  }
  wait_until_stored();
}

KERNEL(stored_only_as_far_as_read) {
  __shared__ alignas(128) float tile[kCount];
  tile[t] = x[t];
  fence_proxy();
  __syncthreads();
  if (t == 0) store(scratch, tile, kBytes);
  Faulty ? wait_until_read() : wait_until_stored();
  __syncthreads();
  y[t] = scratch[kLast - t];
}

// A product of ones, each of whose sums is 32.
struct Ones {
  alignas(1024) uint32_t words[64 * 32];

  __device__ void fill(int t, uint32_t with = 0x38383838) {
    for (int i = t; i < 64 * 32; i += kCount) words[i] = with;
  }
};

// ptxas takes this wait for the one that the read needs, though it leaves the last product open.
KERNEL(accumulator_before_its_wait) {
  __shared__ Ones ones;
  ones.fill(t);
  fence_proxy();
  __syncthreads();
  Sums sums{};
  sums.add(describe(&ones), describe(&ones));
  sums.add(describe(&ones), describe(&ones));
  if (Faulty) asm volatile("wgmma.wait_group.sync.aligned 1;" : "+f"(sums.at[0])::"memory");
  if (!Faulty) sums.wait();
  y[t] = x[kLast - t] * sums.at[0] / 64;
  sums.wait();
}

// ptxas adds the wait that is missing here.
KERNEL(accumulator_with_no_wait) {
  __shared__ Ones ones;
  ones.fill(t);
  fence_proxy();
  __syncthreads();
  Sums sums{};
  sums.add(describe(&ones), describe(&ones));
  y[t] = x[kLast - t] * sums.at[0] / 32;
  sums.wait();
}

// The array lies in local memory in the PTX, and in registers once ptxas is done.
KERNEL(accumulator_through_an_array) {
  __shared__ Ones ones;
  ones.fill(t);
  fence_proxy();
  __syncthreads();
  Sums sums{};
  sums.add(describe(&ones), describe(&ones));
  asm volatile("wgmma.wait_group.sync.aligned 0;");
  y[t] = x[kLast - t] * sums.at[t % 4] / 32;
}

KERNEL(wgmma_without_proxy_fence) {
  __shared__ Ones ones;
  ones.fill(t);
  if (!Faulty) fence_proxy();
  __syncthreads();
  Sums sums{};
  sums.add(describe(&ones), describe(&ones));
  sums.wait();
  y[t] = x[kLast - t] * sums.at[0] / 32;
}

KERNEL(operand_reused_before_the_wait) {
  __shared__ Ones ones;
  ones.fill(t);
  fence_proxy();
  __syncthreads();
  Sums sums{};
  sums.add(describe(&ones), describe(&ones));
  if (!Faulty) sums.wait();
  __syncthreads();
  ones.fill(t, 0);
  sums.wait();
  y[t] = x[kLast - t] * sums.at[0] / 32;
}

__device__ float from_neighbour(const float* place) {
  float value = 0;
  asm volatile("ld.shared::cluster.f32 %0, [%1];"
               : "=f"(value)
               : "r"(in_block(place, blockIdx.x ^ 1))
               : "memory");
  return value;
}

KERNEL(neighbour_not_awaited) {
  __shared__ float tile[kHalf];
  if (Faulty) sync_cluster();
  tile[threadIdx.x] = x[t];
  if (!Faulty) sync_cluster();
  y[t] = from_neighbour(&tile[kHalf - 1 - threadIdx.x]);
  sync_cluster();
}

KERNEL(neighbour_has_exited) {
  __shared__ float tile[kHalf];
  tile[threadIdx.x] = x[t];
  sync_cluster();
  y[t] = from_neighbour(&tile[kHalf - 1 - threadIdx.x]);
  if (!Faulty) sync_cluster();
}

// Block 0 loads for both. It must know that block 1 is done with the stage, too.
KERNEL(multicast_over_a_neighbours_stage) {
  TILE(1);
  sync_cluster();
  for (int half = 0; half < 2; ++half) {
    if (threadIdx.x == 0) full.arrive_expecting(kBytes / 2);
    if (t == 0) multicast(tile, x + half * kHalf, kBytes / 2, full, 3);
    full.wait(half);
    if (Faulty) sync_cluster();
    if (half != blockIdx.x) y[t] = tile[kHalf - 1 - threadIdx.x];
    Faulty ? __syncthreads() : sync_cluster();
  }
  sync_cluster();
}

KERNEL(sent_values_not_awaited) {
  TILE(1);
  if (threadIdx.x == 0) full.arrive_expecting(kBytes / 2);
  sync_cluster();
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
          in_block(&tile[kHalf - 1 - threadIdx.x], blockIdx.x ^ 1)),
      "f"(x[t]), "r"(in_block(&full, blockIdx.x ^ 1))
      : "memory");
  sync_cluster();
  if (!Faulty) full.wait(0);
  y[t] = tile[threadIdx.x];
  full.wait(0);
}

// Each lane picks a block of its own, and the first one picks the last.
KERNEL(lanes_in_both_blocks) {
  __shared__ float tile[kHalf];
  const int to = kLast - (t % 2 * kHalf + t / 2);
  sync_cluster();
  asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(in_block(&tile[to % kHalf], to / kHalf)),
               "f"(x[kLast - to])
               : "memory");
  sync_cluster();
  y[t] = tile[threadIdx.x];
}

__global__ void copy_to_scratch(Buffers b) {
  asm volatile("griddepcontrol.launch_dependents;");
  b.scratch[threadIdx.x] = b.x[threadIdx.x];
}

KERNEL(read_before_the_dependency) {
  if (!Faulty) asm volatile("griddepcontrol.wait;" ::: "memory");
  y[t] = scratch[kLast - t];
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

KERNEL(argument_before_the_dependency) {
  if (!Faulty) asm volatile("griddepcontrol.wait;" ::: "memory");
  y[t] = x[kLast - t];
}

enum class Way { plain, pair, dependent, after_a_copy };

void start(void (*kernel)(Buffers), Way way, Buffers buffers, cudaStream_t stream) {
  if (way == Way::after_a_copy) copy_to_scratch<<<1, kCount, 0, stream>>>(buffers);
  const unsigned blocks = way == Way::pair ? 2 : 1;
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = way != Way::plain;
  if (way == Way::pair) {
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {2, 1, 1};
  }
  const cudaLaunchConfig_t config{blocks, kCount / blocks, 0, stream, &attribute, 1};
  cudaLaunchKernelEx(&config, kernel, buffers);
}

#define TWIN(name, kind, way)                                     \
  Twin {                                                          \
    #name, kind, [](bool faulty, Buffers buffers, void* stream) { \
      start(faulty ? name<true> : name<false>, Way::way, buffers, \
            static_cast<cudaStream_t>(stream));                   \
    }                                                             \
  }

}  // namespace

std::vector<Twin> all() {
  return {
      TWIN(load_not_awaited, "race", plain),
      TWIN(wrong_parity, "sync", plain),
      TWIN(too_few_bytes, "race", plain),
      TWIN(too_many_bytes, "sync", plain),
      TWIN(too_few_arrivals, "sync", plain),
      TWIN(stage_freed_before_it_is_read, "race", plain),
      TWIN(store_without_proxy_fence, "race", plain),
      TWIN(source_reused_before_it_is_read, "race", plain),
      TWIN(stored_only_as_far_as_read, "race", plain),
      TWIN(accumulator_before_its_wait, "race", plain),
      TWIN(accumulator_with_no_wait, "", plain),
      TWIN(accumulator_through_an_array, "", plain),
      TWIN(wgmma_without_proxy_fence, "race", plain),
      TWIN(operand_reused_before_the_wait, "race", plain),
      TWIN(neighbour_not_awaited, "race", pair),
      TWIN(neighbour_has_exited, "race", pair),
      TWIN(multicast_over_a_neighbours_stage, "race", pair),
      TWIN(sent_values_not_awaited, "race", pair),
      TWIN(lanes_in_both_blocks, "", pair),
      TWIN(read_before_the_dependency, "race", after_a_copy),
      TWIN(argument_before_the_dependency, "race", dependent),
  };
}

}  // namespace twins
