// The CUDA runtime's device queries.
#include <cstring>

#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

constexpr int kThreadsPerMultiprocessor = 2048;
constexpr int kRegisters = 65536;

int attribute_value(cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return static_cast<int>(machine().profile.multiprocessors);
    case cudaDevAttrComputeCapabilityMajor: return 8;
    case cudaDevAttrComputeCapabilityMinor: return 0;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrMaxThreadsPerBlock: return kMaxBlockThreads;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return kThreadsPerMultiprocessor;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return kRegisters;
    case cudaDevAttrMaxSharedMemoryPerBlock: return kDefaultSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return kMaxSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return kMaxSharedBytes + 1024;
    case cudaDevAttrMaxGridDimX: return kMaxGrid.x;
    case cudaDevAttrMaxGridDimY: return kMaxGrid.y;
    case cudaDevAttrMaxGridDimZ: return kMaxGrid.z;
    case cudaDevAttrMaxBlockDimX: return kMaxBlock.x;
    case cudaDevAttrMaxBlockDimY: return kMaxBlock.y;
    case cudaDevAttrMaxBlockDimZ: return kMaxBlock.z;
    default: unsupported("the device attribute " + std::to_string(attribute));
  }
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

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  return guarded([&] {
    *value = attribute_value(attribute);
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  std::strncpy(properties->name, "fusecheck emulator", sizeof(properties->name) - 1);
  properties->totalGlobalMem = size_t{40} << 30U;
  properties->major = attribute_value(cudaDevAttrComputeCapabilityMajor);
  properties->multiProcessorCount = attribute_value(cudaDevAttrMultiProcessorCount);
  properties->warpSize = attribute_value(cudaDevAttrWarpSize);
  properties->maxThreadsPerBlock = kMaxBlockThreads;
  properties->maxThreadsPerMultiProcessor = kThreadsPerMultiprocessor;
  properties->regsPerBlock = properties->regsPerMultiprocessor = kRegisters;
  properties->sharedMemPerBlock = kDefaultSharedBytes;
  properties->sharedMemPerBlockOptin = kMaxSharedBytes;
  properties->sharedMemPerMultiprocessor =
      attribute_value(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  std::memcpy(properties->maxGridSize, &kMaxGrid, sizeof(kMaxGrid));
  std::memcpy(properties->maxThreadsDim, &kMaxBlock, sizeof(kMaxBlock));
  return cudaSuccess;
}

// Two blocks a multiprocessor, which the emulator always keeps resident together.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* /*kernel*/, int /*threads*/, size_t /*bytes*/, unsigned /*flags*/) {
  *blocks = 2;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, bytes, 0);
}
