// Launchers that add one to x. Each comes as a right and a wrong one, and keeps or breaks one rule
// of sm_90a.
#include <cuda_runtime.h>

constexpr int kCount = 256;

#define LAUNCHER(name) \
  extern "C" void name(bool wrong, const float* x, float* y, float* spare, cudaStream_t stream)

// Its 512 threads start with 128 registers each, and the last two warpgroups keep theirs.
template <int Kept>
__global__ void __launch_bounds__(512, 1) trade_registers(const float* x, float* y) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Kept));
  } else if (threadIdx.x < 256) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
  }
  __syncthreads();
  if (threadIdx.x < kCount) y[threadIdx.x] = x[threadIdx.x] + 1;
}

LAUNCHER(registers_of_the_block) {
  (wrong ? trade_registers<48> : trade_registers<40>)<<<1, 512, 0, stream>>>(x, y);
}

__global__ void stage(const float* x, float* y, int barrier_at) {
  __shared__ __align__(8) float tile[kCount + 2];
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(tile + barrier_at));
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(kCount) : "memory");
  __syncthreads();
  tile[kCount - 1 - threadIdx.x] = x[kCount - 1 - threadIdx.x];
  asm volatile(
      "{.reg .pred p; mbarrier.arrive.shared.b64 _, [%0];"
      "W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W;}" ::"r"(barrier)
      : "memory");
  y[threadIdx.x] = tile[threadIdx.x] + 1;
}

LAUNCHER(overwritten_barrier) {
  stage<<<1, kCount, 0, stream>>>(x, y, wrong ? kCount - 2 : kCount);
}

__global__ void produce(const float* x, float* y) {
  cudaTriggerProgrammaticLaunchCompletion();
  y[threadIdx.x] = x[threadIdx.x] + 1;
}

__global__ void pass_on(bool waits_first) {
  if (waits_first) cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
}

__global__ void consume_early(const volatile float* x, float* y) {
  const float value = x[threadIdx.x];
  cudaGridDependencySynchronize();
  y[threadIdx.x] = value;
}

LAUNCHER(dependent_two_back) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, kCount, 0, stream, &attribute, 1};
  produce<<<1, kCount, 0, stream>>>(x, spare);
  cudaLaunchKernelEx(&config, pass_on, !wrong);
  cudaLaunchKernelEx(&config, consume_early, static_cast<const volatile float*>(spare), y);
}
