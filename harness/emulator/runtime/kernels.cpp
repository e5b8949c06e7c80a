// The CUDA runtime's launches, and what it tells and is told about kernels.
#include "harness/emulator/limits.h"
#include "harness/emulator/ptxas.h"
#include "harness/emulator/runtime/errors.h"
#include "harness/emulator/runtime/functions.h"

using namespace fusecheck;
using namespace fusecheck::emulator;

namespace {

// Callers size their grids by it, and a small grid has loops that turn.
constexpr uint32_t kReportedResidentBlocks = 2;

void apply_attribute(const cudaLaunchAttribute& attribute, Launch& launch) {
  const cudaLaunchAttributeValue& value = attribute.val;
  switch (attribute.id) {
    case cudaLaunchAttributeClusterDimension:
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      break;
    case cudaLaunchAttributeCooperative: launch.cooperative = value.cooperative != 0; break;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
      if (value.programmaticStreamSerializationAllowed != 0)
        launch.overlaps = Launch::Overlaps::other_work;
      break;
    case cudaLaunchAttributeProgrammaticEvent:
    case cudaLaunchAttributeLaunchCompletionEvent:
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
      unsupported("the launch attribute " + std::to_string(attribute.id));
    default: break;  // a hint about caches or scheduling
  }
}

Launch launch_of(const cudaLaunchConfig_t& config, const Symbol& symbol, void** arguments) {
  Launch launch{.grid = {config.gridDim.x, config.gridDim.y, config.gridDim.z},
                .block = {config.blockDim.x, config.blockDim.y, config.blockDim.z},
                .dynamic_shared_bytes = config.dynamicSmemBytes,
                .dynamic_shared_limit = symbol.dynamic_shared_limit,
                .arguments = arguments,
                .stream = handle_of(config.stream),
                .large_clusters = symbol.large_clusters};
  if (const auto [x, y, z] = symbol.cluster; x != 0)
    launch.cluster = {x, std::max(y, 1U), std::max(z, 1U)};
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs))
    apply_attribute(attribute, launch);
  return launch;
}

}  // namespace

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(kernel);
    return error_code(machine().launch(symbol.kernel(), launch_of(*config, symbol, arguments)));
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &attribute, 1};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return guarded([&] {
    Symbol& symbol = symbol_at(kernel);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const uint64_t limit = properties_of(machine().profile.gpu).max_shared_bytes();
      if (value < 0 || value + symbol.kernel().static_shared_bytes > limit)
        return cudaErrorInvalidValue;
      symbol.dynamic_shared_limit = value;
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      symbol.large_clusters = value != 0;
    } else if (attribute >= cudaFuncAttributeRequiredClusterWidth &&
               attribute <= cudaFuncAttributeRequiredClusterDepth) {
      symbol.cluster[attribute - cudaFuncAttributeRequiredClusterWidth] = value;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(kernel);
    const Program& program = symbol.kernel();
    const Profile& profile = machine().profile;
    *attributes = {};
    attributes->sharedSizeBytes = program.static_shared_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(max_block_threads(program, profile));
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(
        symbol.dynamic_shared_limit != 0 ? symbol.dynamic_shared_limit
                                         : kDefaultSharedBytes - program.static_shared_bytes);
    attributes->numRegs = static_cast<int>(std::max(count_registers(program, profile), 16U));
    attributes->ptxVersion = program.module->syntax().architecture;
    attributes->binaryVersion = properties_of(profile.gpu).architecture;
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t bytes,
                                                                   unsigned /*flags*/) {
  return guarded([&] {
    *blocks = static_cast<int>(resident_blocks(symbol_at(kernel).kernel(), machine().profile,
                                               threads, bytes, kReportedResidentBlocks));
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, bytes, 0);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel,
                                           const cudaLaunchConfig_t* config) {
  return guarded([&] {
    const Symbol& symbol = symbol_at(kernel);
    const uint64_t blocks =
        cluster_of(symbol.kernel(), launch_of(*config, symbol, nullptr)).volume();
    *clusters = static_cast<int>(
        std::max<uint64_t>(machine().multiprocessors() / std::max<uint64_t>(blocks, 1), 1));
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel,
                                                 const cudaLaunchConfig_t* /*config*/) {
  return guarded([&] {
    const int most = properties_of(machine().profile.gpu).max_cluster;
    *size = symbol_at(kernel).large_clusters ? most : std::min<int>(most, kPortableCluster);
    return cudaSuccess;
  });
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* kernel) {
  *function = static_cast<cudaFunction_t>(const_cast<void*>(kernel));
  return cudaSuccess;
}
