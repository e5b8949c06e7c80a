// The CUDA runtime's device queries.
#include <cstring>

#include "harness/emulator/limits.h"
#include "harness/emulator/runtime/errors.h"

using namespace fusecheck;
using namespace fusecheck::emulator;

namespace {

constexpr int kConstantBytes = 65536;

int64_t attribute_value(cudaDeviceAttr attribute) {
  const GpuProperties& gpu = properties_of(machine().profile.gpu);
  const auto shared = static_cast<int64_t>(gpu.max_shared_bytes());
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return machine().profile.multiprocessors;
    case cudaDevAttrComputeCapabilityMajor: return gpu.architecture / 10;
    case cudaDevAttrComputeCapabilityMinor: return gpu.architecture % 10;
    case cudaDevAttrWarpSize: return kWarpSize;
    case cudaDevAttrMaxThreadsPerBlock: return kMaxBlockThreads;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return gpu.threads_per_multiprocessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return gpu.blocks_per_multiprocessor;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return kRegistersPerMultiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return kDefaultSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return shared;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return shared + 1024;
    case cudaDevAttrReservedSharedMemoryPerBlock: return 1024;
    case cudaDevAttrMaxGridDimX: return kMaxGrid.x;
    case cudaDevAttrMaxGridDimY: return kMaxGrid.y;
    case cudaDevAttrMaxGridDimZ: return kMaxGrid.z;
    case cudaDevAttrMaxBlockDimX: return kMaxBlock.x;
    case cudaDevAttrMaxBlockDimY: return kMaxBlock.y;
    case cudaDevAttrMaxBlockDimZ: return kMaxBlock.z;
    case cudaDevAttrTotalConstantMemory: return kConstantBytes;
    case cudaDevAttrMaxPitch: return INT32_MAX;
    case cudaDevAttrL2CacheSize: return int64_t{gpu.l2_mib} << 20U;
    case cudaDevAttrClockRate: return gpu.clock_khz;
    case cudaDevAttrMemoryClockRate: return gpu.memory_clock_khz;
    case cudaDevAttrGlobalMemoryBusWidth: return gpu.bus_bits;
    case cudaDevAttrClusterLaunch: return gpu.max_cluster > 1 ? 1 : 0;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrStreamPrioritiesSupported: return 1;
    case cudaDevAttrIntegrated:
    case cudaDevAttrIsMultiGpuBoard:
    case cudaDevAttrKernelExecTimeout:
    case cudaDevAttrComputeMode:
    case cudaDevAttrPageableMemoryAccess:
    case cudaDevAttrMaxPersistingL2CacheSize:
    case cudaDevAttrPciBusId:
    case cudaDevAttrPciDeviceId:
    case cudaDevAttrPciDomainId: return 0;
    default: unsupported("the device attribute " + std::to_string(attribute));
  }
}

// Each of these tells GPUs apart.
bool names_the_gpu(cudaDeviceAttr attribute) {
  return attribute == cudaDevAttrComputeCapabilityMajor ||
         attribute == cudaDevAttrComputeCapabilityMinor ||
         attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ||
         attribute == cudaDevAttrMaxSharedMemoryPerMultiprocessor;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return remember(device == 0 ? cudaSuccess : cudaErrorInvalidDevice);
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = properties_of(machine().profile.gpu).memory_bytes();
  return cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*preference*/) { return cudaSuccess; }
cudaError_t cudaDeviceSetLimit(cudaLimit /*limit*/, size_t /*value*/) { return cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  return guarded([&] {
    if (names_the_gpu(attribute)) machine().coverage.note_gpu_query();
    *value = static_cast<int>(attribute_value(attribute));
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  const std::scoped_lock lock(machine().mutex);
  machine().coverage.note_gpu_query();
  const GpuProperties& gpu = properties_of(machine().profile.gpu);
  cudaDeviceProp& all = *properties = {};
  std::strncpy(all.name, gpu.product, sizeof(all.name) - 1);
  all.totalGlobalMem = gpu.memory_bytes();
  std::memcpy(all.maxGridSize, &kMaxGrid, sizeof(kMaxGrid));
  std::memcpy(all.maxThreadsDim, &kMaxBlock, sizeof(kMaxBlock));
  const auto set = []<class T>(T& field, cudaDeviceAttr attribute) {
    field = static_cast<T>(attribute_value(attribute));
  };
  set(all.major, cudaDevAttrComputeCapabilityMajor);
  set(all.minor, cudaDevAttrComputeCapabilityMinor);
  set(all.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  set(all.warpSize, cudaDevAttrWarpSize);
  set(all.maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
  set(all.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
  set(all.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor);
  set(all.regsPerBlock, cudaDevAttrMaxRegistersPerBlock);
  set(all.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor);
  set(all.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock);
  set(all.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  set(all.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  set(all.reservedSharedMemPerBlock, cudaDevAttrReservedSharedMemoryPerBlock);
  set(all.totalConstMem, cudaDevAttrTotalConstantMemory);
  set(all.memPitch, cudaDevAttrMaxPitch);
  set(all.l2CacheSize, cudaDevAttrL2CacheSize);
  set(all.memoryBusWidth, cudaDevAttrGlobalMemoryBusWidth);
  set(all.clusterLaunch, cudaDevAttrClusterLaunch);
  set(all.cooperativeLaunch, cudaDevAttrCooperativeLaunch);
  set(all.concurrentKernels, cudaDevAttrConcurrentKernels);
  set(all.unifiedAddressing, cudaDevAttrUnifiedAddressing);
  set(all.managedMemory, cudaDevAttrManagedMemory);
  set(all.concurrentManagedAccess, cudaDevAttrConcurrentManagedAccess);
  set(all.canMapHostMemory, cudaDevAttrCanMapHostMemory);
  set(all.memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported);
  set(all.streamPrioritiesSupported, cudaDevAttrStreamPrioritiesSupported);
  return cudaSuccess;
}
