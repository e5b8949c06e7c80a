// Launchers that add one to x. Each comes as a right and a wrong one, and keeps or breaks one rule
// of the CUDA runtime.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(float);

#define LAUNCHER(name) \
  extern "C" void name(bool wrong, const float* x, float* y, float* spare, cudaStream_t stream)

__global__ void add(const float* x, float* y, float amount) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i] + amount;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t made = nullptr;
  cudaStreamCreateWithFlags(&made, flags);
  return made;
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
}

LAUNCHER(host_reads_device_memory) {
  float first = 0;
  if (wrong) first = *x;
  if (!wrong) cudaMemcpyAsync(&first, x, sizeof(first), cudaMemcpyDefault, stream);
  add<<<1, kCount, 0, stream>>>(x, y, std::isnan(first) ? 0 : 1);
}

LAUNCHER(pageable_memory_in_a_kernel) {
  float* host = nullptr;
  float pageable[kCount];
  cudaMallocHost(&host, kBytes);
  add<<<1, kCount, 0, stream>>>(x, wrong ? pageable : host, 1);
  cudaMemcpyAsync(y, host, kBytes, cudaMemcpyDefault, stream);
  cudaFreeHost(host);
}

LAUNCHER(use_after_free) {
  float* own = nullptr;
  cudaMallocAsync(&own, kBytes, stream);
  add<<<1, kCount, 0, stream>>>(x, own, 1);
  if (wrong) cudaFreeAsync(own, stream);
  add<<<1, kCount, 0, stream>>>(own, y, 0);
  if (!wrong) cudaFreeAsync(own, stream);
}

LAUNCHER(copy_overtakes_a_kernel) {
  cudaStream_t side = new_stream();
  if (wrong) follow(side, stream);
  add<<<1, kCount, 0, stream>>>(x, spare, 1);
  if (!wrong) follow(side, stream);
  cudaMemcpyAsync(y, spare, kBytes, cudaMemcpyDeviceToDevice, side);
  follow(stream, side);
}

// Two streams may fill one tensor, but not the same part of it.
LAUNCHER(halves_on_two_streams) {
  cudaStream_t side = new_stream();
  follow(side, stream);
  add<<<1, kCount / 2 + (wrong ? 1 : 0), 0, stream>>>(x, y, 1);
  add<<<1, kCount / 2, 0, side>>>(x + kCount / 2, y + kCount / 2, 1);
  follow(stream, side);
}

LAUNCHER(default_stream_waits_for_blocking_ones) {
  cudaStream_t side = new_stream(wrong ? cudaStreamNonBlocking : cudaStreamDefault);
  follow(side, stream);
  follow(cudaStreamLegacy, stream);
  add<<<1, kCount, 0, side>>>(x, spare, 1);
  add<<<1, kCount, 0, cudaStreamLegacy>>>(spare, y, 0);
  follow(stream, side);
  follow(stream, cudaStreamLegacy);
}

// This file is built with a default stream for each thread.
LAUNCHER(per_thread_stream) {
  if (!wrong) follow(cudaStreamPerThread, stream);
  add<<<1, kCount>>>(x, y, 1);
  follow(stream, cudaStreamPerThread);
}

LAUNCHER(allocation_in_a_graph) {
  void* own = nullptr;
  wrong ? cudaMalloc(&own, kBytes) : cudaMallocAsync(&own, kBytes, stream);
  add<<<1, kCount, 0, stream>>>(x, y, 1);
  cudaFreeAsync(own, stream);
}

__global__ void add_from(const float* x, float* y, const float* amount) {
  y[threadIdx.x] = x[threadIdx.x] + *amount;
}

LAUNCHER(stack_in_a_graph) {
  static const float lasting = 1;
  const float local = 1;
  cudaMemcpyAsync(spare, wrong ? &local : &lasting, sizeof(float), cudaMemcpyDefault, stream);
  add_from<<<1, kCount, 0, stream>>>(x, y, spare);
}

LAUNCHER(event_in_a_graph) {
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  add<<<1, kCount, 0, stream>>>(x, y, 1);
  cudaEventRecord(event, stream);
  if (wrong) cudaEventSynchronize(event);
}

LAUNCHER(branch_in_a_graph) {
  cudaStream_t side = new_stream();
  cudaStreamCaptureStatus status{};
  cudaStreamIsCapturing(stream, &status);
  follow(side, stream);
  add<<<1, kCount, 0, side>>>(x, y, 1);
  if (!wrong || status == cudaStreamCaptureStatusNone) follow(stream, side);
}

LAUNCHER(pinned_read_too_early) {
  float* host = nullptr;
  cudaMallocHost(&host, kBytes);
  cudaMemcpyAsync(host, x, kBytes, cudaMemcpyDefault, stream);
  if (!wrong) cudaStreamSynchronize(stream);
  add<<<1, kCount, 0, stream>>>(x, y, host[3] >= 1 ? 1 : 0);
  cudaFreeHost(host);
}

LAUNCHER(managed_written_too_early) {
  float* amount = nullptr;
  cudaMallocManaged(&amount, sizeof(float));
  *amount = 1;
  add_from<<<1, kCount, 0, stream>>>(x, y, amount);
  if (!wrong) cudaStreamSynchronize(stream);
  *amount = 5;
  cudaFree(amount);
}

// Each stream adds to every other element, twice.
__global__ void add_alternate(const float* x, float* y, int first, int step) {
  const int i = first + step * threadIdx.x;
  y[i] = x[i] + 1;
}

LAUNCHER(interleaved_on_two_streams) {
  cudaStream_t side = new_stream();
  follow(side, stream);
  add_alternate<<<1, wrong ? kCount : kCount / 2, 0, stream>>>(x, y, 0, wrong ? 1 : 2);
  add_alternate<<<1, kCount / 2, 0, side>>>(x, y, 1, 2);
  follow(stream, side);
}

LAUNCHER(refusal_that_is_handled) {
  add<<<1, 2048, 0, stream>>>(x, y, 1);
  if (wrong || cudaGetLastError() != cudaSuccess) add<<<1, kCount, 0, stream>>>(x, y, 1);
}

LAUNCHER(exit_on_an_error) {
  add<<<1, kCount + (wrong ? 1 : 0), 0, stream>>>(x, y, 1);
  if (cudaStreamSynchronize(stream) != cudaSuccess) exit(1);
}

template <int Block>
__global__ void add_after_all_arrive(const float* x, float* y, unsigned* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {
    }
  }
  __syncthreads();
  if (blockIdx.x == 0) y[threadIdx.x] = x[threadIdx.x] + 1;
}

// Shared memory lets five blocks share a multiprocessor, and the real GPU has 132.
LAUNCHER(barrier_across_the_grid) {
  cudaMemsetAsync(spare, 0, sizeof(unsigned), stream);
  add_after_all_arrive<kCount>
      <<<wrong ? 661 : 40, kCount, 40 << 10, stream>>>(x, y, reinterpret_cast<unsigned*>(spare));
}

extern "C" {
int cublasCreate_v2(void**);
int cublasSetStream_v2(void*, cudaStream_t);
int cublasSgemm_v2(void*, int, int, int, int, int, const float*, const float*, int, const float*,
                   int, const float*, float*, int);
}

LAUNCHER(product_of_cublas) {
  const float one = 1;
  static void* handle = nullptr;
  if (handle == nullptr) cublasCreate_v2(&handle);
  cublasSetStream_v2(handle, stream);
  cudaMemsetAsync(spare, 0, kBytes, stream);
  add<<<1, kCount, 0, stream>>>(spare, y, 1);
  add<<<1, kCount, 0, stream>>>(spare, spare, 1);
  cublasSgemm_v2(handle, 0, 0, kCount, 1, wrong ? 2 : 1, &one, x, kCount, spare, 2, &one, y,
                 kCount);
}

__global__ void hold_many(const float* x, float* y, int held) {
  float values[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) values[i] = i < held ? x[(threadIdx.x + i) % kCount] : 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 100; ++i) {
    if (i < held && threadIdx.x < kCount) y[(threadIdx.x + i) % kCount] = values[i] + 1;
  }
}

LAUNCHER(too_many_registers) { hold_many<<<1, wrong ? 1024 : 384, 0, stream>>>(x, y, 1); }

template <int Alignment>
__global__ void after_a_flag(const float* x, float* y) {
  __shared__ volatile int flag;
  __shared__ alignas(Alignment) float row[kCount];
  flag = 1;
  row[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  const float2 pair = reinterpret_cast<float2*>(row)[threadIdx.x / 2];
  y[threadIdx.x] = (threadIdx.x % 2 == 0 ? pair.x : pair.y) + flag;
}

LAUNCHER(packed_shared_memory) {
  (wrong ? after_a_flag<4> : after_a_flag<8>)<<<1, kCount, 0, stream>>>(x, y);
}

__global__ void through_wmma(const float* x, float* y, int pitch) {
  __shared__ alignas(32) float tile[16 * 24];
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> ones;
  nvcuda::wmma::fill_fragment(ones, 1);
  if (threadIdx.x < 32)
    nvcuda::wmma::store_matrix_sync(tile, ones, pitch, nvcuda::wmma::mem_row_major);
  __syncthreads();
  y[threadIdx.x] = x[threadIdx.x] + tile[pitch];
}

LAUNCHER(wmma_pitch) { through_wmma<<<1, kCount, 0, stream>>>(x, y, wrong ? 17 : 20); }

__global__ void read_back(const float* x, float* y, float* spare, bool cached) {
  spare[threadIdx.x] = x[threadIdx.x] + 1;
  __syncthreads();
  y[threadIdx.x ^ 1] = cached ? __ldg(&spare[threadIdx.x ^ 1]) : __ldcg(&spare[threadIdx.x ^ 1]);
}

LAUNCHER(read_only_cache) { read_back<<<1, kCount, 0, stream>>>(x, y, spare, wrong); }

__device__ unsigned finished;

__global__ void second_block_copies(const float* x, float* y, float* spare, bool narrow) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  spare[i] = x[i] + 1;
  narrow ? __threadfence_block() : __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&finished, 1) == 1)) return;
  __threadfence();
  for (int j = threadIdx.x; j < kCount; j += blockDim.x) y[j] = spare[j];
}

LAUNCHER(fence_scope) { second_block_copies<<<2, kCount / 2, 0, stream>>>(x, y, spare, wrong); }

__global__ void across_the_grid(const float* x, float* y, float* spare) {
  if (blockIdx.x < kCount / 4)
    spare[blockIdx.x * 4 + threadIdx.x] = x[blockIdx.x * 4 + threadIdx.x] + 1;
  cooperative_groups::this_grid().sync();
  for (int i = threadIdx.x; blockIdx.x == 0 && i < kCount; i += 4) y[i] = spare[i];
}

LAUNCHER(cooperative_grid) {
  void* arguments[] = {&x, &y, &spare};
  cudaLaunchCooperativeKernel(across_the_grid, wrong ? 100'000 : kCount / 4, 4, arguments, 0,
                              stream);
}

__managed__ float managed_amount;
__global__ void add_managed(const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x] + managed_amount;
}

LAUNCHER(managed_variable) {
  cudaDeviceSynchronize();
  managed_amount = wrong ? 2 : 1;
  add_managed<<<1, kCount, 0, stream>>>(x, y);
}

LAUNCHER(driver_api) {
  static const char* ptx = R"(.version 8.0
    .target sm_80
    .address_size 64
    .visible .entry add_one(.param .u64 from, .param .u64 to) {
      .reg .b64 x, y; .reg .b32 t; .reg .f32 value;
      ld.param.u64 x, [from]; ld.param.u64 y, [to]; mov.u32 t, %tid.x;
      mad.wide.u32 x, t, 4, x; mad.wide.u32 y, t, 4, y;
      ld.global.f32 value, [x]; add.f32 value, value, 1.0; st.global.f32 [y], value;
    })";
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  void* arguments[] = {&x, &y};
  cuModuleLoadData(&module, ptx);
  cuModuleGetFunction(&function, module, "add_one");
  const CUlaunchConfig config{1, 1, 1, kCount, 1, 1};
  int cluster = 0;
  cuOccupancyMaxPotentialClusterSize(&cluster, function, &config);
  if (cluster > 0)
    cuLaunchKernel(function, 1, 1, 1, kCount + (wrong ? 1 : 0), 1, 1, 0, stream, arguments,
                   nullptr);
  cuModuleUnload(module);
}
