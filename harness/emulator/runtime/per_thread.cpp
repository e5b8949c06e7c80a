// The runtime's functions as code built with --default-stream per-thread names them.
#include <cuda.h>

#include "harness/emulator/runtime/errors.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names
extern "C" cudaError_t __cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t);

namespace {

using AnyFunction = void (*)();

template <class T>
T with_own_stream(T argument) {
  if constexpr (std::is_same_v<T, cudaStream_t>) {
    return argument == nullptr ? cudaStreamPerThread : argument;
  } else {
    return argument;
  }
}

template <auto Function, class Result, class... Arguments>
auto per_thread(Result (* /*function*/)(Arguments...)) {
  return +[](Arguments... arguments) { return Function(with_own_stream(arguments)...); };
}

}  // namespace

// An indirect function needs no signature of its own.
#define PER_THREAD(name)                                          \
  extern "C" AnyFunction fusecheck_resolve_##name() {             \
    return reinterpret_cast<AnyFunction>(per_thread<name>(name)); \
  }                                                               \
  extern "C" [[gnu::ifunc("fusecheck_resolve_" #name)]] void name##_ptsz();

PER_THREAD(__cudaLaunchKernel)
PER_THREAD(cudaLaunchKernel)
PER_THREAD(cudaLaunchCooperativeKernel)
PER_THREAD(cuLaunchKernel)
PER_THREAD(cuLaunchCooperativeKernel)
PER_THREAD(cuStreamSynchronize)
PER_THREAD(cudaMallocAsync)
PER_THREAD(cudaFreeAsync)
PER_THREAD(cudaMemsetAsync)
PER_THREAD(cudaMemset2DAsync)
PER_THREAD(cudaMemcpyAsync)
PER_THREAD(cudaMemcpy2DAsync)
PER_THREAD(cudaMemcpyToSymbolAsync)
PER_THREAD(cudaMemcpyFromSymbolAsync)
PER_THREAD(cudaStreamSynchronize)
PER_THREAD(cudaStreamQuery)
PER_THREAD(cudaStreamWaitEvent)
PER_THREAD(cudaStreamIsCapturing)
PER_THREAD(cudaStreamBeginCapture)
PER_THREAD(cudaStreamEndCapture)
PER_THREAD(cudaGraphLaunch)
PER_THREAD(cudaLaunchHostFunc)
PER_THREAD(cudaStreamAddCallback)
PER_THREAD(cudaEventRecord)
PER_THREAD(cudaEventRecordWithFlags)

extern "C" {

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* given, const void* kernel,
                                     void** arguments) {
  cudaLaunchConfig_t config = *given;
  config.stream = with_own_stream(config.stream);
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaMemcpy_ptds(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind) {
  return fusecheck::emulator::copy_and_wait(destination, source, bytes, kind, cudaStreamPerThread);
}

cudaError_t cudaMemset_ptds(void* pointer, int value, size_t bytes) {
  return fusecheck::emulator::fill_and_wait(pointer, value, bytes, cudaStreamPerThread);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
