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
    case cudaDevAttrMultiProcessorCount: return machine().multiprocessors();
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
    case cudaDevAttrTextureAlignment:
    case cudaDevAttrSurfaceAlignment: return 512;
    case cudaDevAttrTexturePitchAlignment: return 32;
    case cudaDevAttrAsyncEngineCount: return 3;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio:
      return gpu.architecture == 89 || gpu.architecture == 120 ? 64 : 2;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrStreamPrioritiesSupported: return 1;
    // The rest are features that it lacks, such as textures and virtual memory management, and
    // numbers that may well be zero. A program then takes the way that needs none of them.
    default: return 0;
  }
}

std::map<cudaLimit, size_t>& limits() {
  static auto* all = new std::map<cudaLimit, size_t>{{cudaLimitStackSize, 1024},
                                                     {cudaLimitPrintfFifoSize, size_t{1} << 20U},
                                                     {cudaLimitMallocHeapSize, size_t{8} << 20U}};
  return *all;
}

// Each of these tells GPUs apart.
bool names_the_gpu(cudaDeviceAttr attribute) {
  return attribute == cudaDevAttrComputeCapabilityMajor ||
         attribute == cudaDevAttrComputeCapabilityMinor ||
         attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ||
         attribute == cudaDevAttrMaxSharedMemoryPerMultiprocessor;
}

// A field of cudaDeviceProp, which CUDA 13 has rearranged. Zero is the offset of one that it lacks.
struct Property {
  size_t offset;
  size_t offset_in_12;
  cudaDeviceAttr attribute;
};

constexpr size_t kPropertyBytesIn12 = 1032;
constexpr auto kProperties = std::to_array<Property>({
    {offsetof(cudaDeviceProp, sharedMemPerBlock), 296, cudaDevAttrMaxSharedMemoryPerBlock},
    {offsetof(cudaDeviceProp, regsPerBlock), 304, cudaDevAttrMaxRegistersPerBlock},
    {offsetof(cudaDeviceProp, warpSize), 308, cudaDevAttrWarpSize},
    {offsetof(cudaDeviceProp, memPitch), 312, cudaDevAttrMaxPitch},
    {offsetof(cudaDeviceProp, maxThreadsPerBlock), 320, cudaDevAttrMaxThreadsPerBlock},
    {offsetof(cudaDeviceProp, totalConstMem), 352, cudaDevAttrTotalConstantMemory},
    {offsetof(cudaDeviceProp, major), 360, cudaDevAttrComputeCapabilityMajor},
    {offsetof(cudaDeviceProp, minor), 364, cudaDevAttrComputeCapabilityMinor},
    {offsetof(cudaDeviceProp, multiProcessorCount), 388, cudaDevAttrMultiProcessorCount},
    {offsetof(cudaDeviceProp, canMapHostMemory), 400, cudaDevAttrCanMapHostMemory},
    {offsetof(cudaDeviceProp, concurrentKernels), 576, cudaDevAttrConcurrentKernels},
    {offsetof(cudaDeviceProp, unifiedAddressing), 604, cudaDevAttrUnifiedAddressing},
    {offsetof(cudaDeviceProp, memoryBusWidth), 612, cudaDevAttrGlobalMemoryBusWidth},
    {offsetof(cudaDeviceProp, l2CacheSize), 616, cudaDevAttrL2CacheSize},
    {offsetof(cudaDeviceProp, maxThreadsPerMultiProcessor), 624,
     cudaDevAttrMaxThreadsPerMultiProcessor},
    {offsetof(cudaDeviceProp, streamPrioritiesSupported), 628,
     cudaDevAttrStreamPrioritiesSupported},
    {offsetof(cudaDeviceProp, sharedMemPerMultiprocessor), 640,
     cudaDevAttrMaxSharedMemoryPerMultiprocessor},
    {offsetof(cudaDeviceProp, regsPerMultiprocessor), 648,
     cudaDevAttrMaxRegistersPerMultiprocessor},
    {offsetof(cudaDeviceProp, managedMemory), 652, cudaDevAttrManagedMemory},
    {offsetof(cudaDeviceProp, concurrentManagedAccess), 676, cudaDevAttrConcurrentManagedAccess},
    {offsetof(cudaDeviceProp, cooperativeLaunch), 688, cudaDevAttrCooperativeLaunch},
    {offsetof(cudaDeviceProp, sharedMemPerBlockOptin), 696,
     cudaDevAttrMaxSharedMemoryPerBlockOptin},
    {offsetof(cudaDeviceProp, maxBlocksPerMultiProcessor), 712,
     cudaDevAttrMaxBlocksPerMultiprocessor},
    {offsetof(cudaDeviceProp, reservedSharedMemPerBlock), 720,
     cudaDevAttrReservedSharedMemoryPerBlock},
    {offsetof(cudaDeviceProp, memoryPoolsSupported), 744, cudaDevAttrMemoryPoolsSupported},
    {offsetof(cudaDeviceProp, clusterLaunch), 772, cudaDevAttrClusterLaunch},
    {0, 348, cudaDevAttrClockRate},
    {0, 608, cudaDevAttrMemoryClockRate},
});

cudaError_t describe_device(void* properties, bool as_in_12) {
  const std::scoped_lock lock(machine().mutex);
  machine().coverage.note_other_gpus({.queries = true});
  const GpuProperties& gpu = properties_of(machine().profile.gpu);
  std::memset(properties, 0, as_in_12 ? kPropertyBytesIn12 : sizeof(cudaDeviceProp));
  auto& start = *static_cast<cudaDeviceProp*>(properties);  // both begin alike
  std::strncpy(start.name, gpu.product, sizeof(start.name) - 1);
  start.totalGlobalMem = gpu.memory_bytes();
  std::memcpy(start.maxGridSize, &kMaxGrid, sizeof(kMaxGrid));
  std::memcpy(start.maxThreadsDim, &kMaxBlock, sizeof(kMaxBlock));
  for (const Property& property : kProperties) {
    // Each value fits an int, and so the low half of a size_t.
    const auto value = static_cast<int>(attribute_value(property.attribute));
    if (const size_t offset = as_in_12 ? property.offset_in_12 : property.offset; offset != 0)
      std::memcpy(static_cast<std::byte*>(properties) + offset, &value, sizeof(value));
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = machine().devices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_ordinal();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= machine().devices) return remember(cudaErrorInvalidDevice);
  current_ordinal() = device;
  return cudaSuccess;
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

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  *flags = cudaDeviceMapHost;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
  *can = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int bytes, int /*device*/) {
  std::snprintf(text, bytes, "0000:00:00.0");
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return guarded([&] {
    limits()[limit] = value;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return guarded([&] {
    *value = limits()[limit];
    return cudaSuccess;
  });
}

// All pools are one, which keeps nothing.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  *pool = reinterpret_cast<cudaMemPool_t>(&machine());
  return cudaSuccess;
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return cudaDeviceGetDefaultMemPool(pool, device);
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return cudaDeviceGetDefaultMemPool(pool, 0);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return guarded([&] {
    if (device != 0) return cudaErrorInvalidDevice;
    if (names_the_gpu(attribute)) machine().coverage.note_other_gpus({.queries = true});
    *value = static_cast<int>(attribute_value(attribute));
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device != 0) return remember(cudaErrorInvalidDevice);
  return describe_device(properties, CUDART_VERSION < 13000);
}

#if CUDART_VERSION >= 13000
// NOLINTNEXTLINE(readability-identifier-naming): its name in CUDA 12
extern "C" cudaError_t cudaGetDeviceProperties_v2(void* properties, int /*device*/) {
  return describe_device(properties, true);
}
#endif
