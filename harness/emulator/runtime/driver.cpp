// The driver API's contexts, modules, libraries and launches.
#include <dlfcn.h>

#include <fstream>
#include <sstream>

#include "harness/emulator/runtime/as_driver.h"
#include "harness/emulator/runtime/functions.h"

using namespace fusecheck::emulator;

namespace {

template <class Handle>
cudaError_t load_into(Handle* handle, const void* image) {
  *handle = reinterpret_cast<Handle>(load_binary(image));
  return cudaSuccess;
}

template <class Handle>
cudaError_t load_file_into(Handle* handle, const char* path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return cudaErrorFileNotFound;
  std::ostringstream image;
  image << file.rdbuf();
  return load_into(handle, image.str().c_str());
}

template <class Handle>
cudaError_t find_kernel(Handle* kernel, void* binary, const char* name) {
  *kernel =
      static_cast<Handle>(const_cast<void*>(kernel_handle(static_cast<Binary*>(binary), name)));
  return *kernel == nullptr ? cudaErrorSymbolNotFound : cudaSuccess;
}

cudaError_t unload(void* binary) {
  unload_binary(static_cast<Binary*>(binary));
  return cudaSuccess;
}

// The newest form of one of this library's functions.
void* entry_point(const std::string& name) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&cuInit), &own);
  void* library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  void* newer = dlsym(library, (name + "_v2").c_str());
  return newer != nullptr ? newer : dlsym(library, name.c_str());
}

CUcontext only_context() { return reinterpret_cast<CUcontext>(&machine()); }

cudaLaunchConfig_t as_runtime(const CUlaunchConfig& given) {
  static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
  return {{given.gridDimX, given.gridDimY, given.gridDimZ},
          {given.blockDimX, given.blockDimY, given.blockDimZ},
          given.sharedMemBytes,
          given.hStream,
          reinterpret_cast<cudaLaunchAttribute*>(given.attrs),
          given.numAttrs};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) {
  return as_driver([&] { return cudaDriverGetVersion(version); });
}
CUresult cuDeviceGetCount(int* count) {
  return as_driver([&] { return cudaGetDeviceCount(count); });
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < machine().devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return as_driver([&] { return cudaGetDevice(device); });
}
// From CUDA 13 on, some functions have a second form that takes a context.
extern "C" CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext /*context*/) {
  return cuCtxGetDevice(device);
}
extern "C" CUresult cuCtxSynchronize_v2(CUcontext /*context*/) { return cuCtxSynchronize(); }
CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::snprintf(name, length, "%s", properties_of(machine().profile.gpu).product);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = properties_of(machine().profile.gpu).memory_bytes();
  return CUDA_SUCCESS;
}
#if CUDA_VERSION >= 12090
// PyTorch listens for the driver's messages. The emulator has none.
CUresult cuLogsRegisterCallback(CUlogsCallback /*callback*/, void* /*data*/,
                                CUlogsCallbackHandle* handle) {
  if (handle != nullptr) *handle = reinterpret_cast<CUlogsCallbackHandle>(&machine());
  return CUDA_SUCCESS;
}
CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle /*handle*/) { return CUDA_SUCCESS; }
#endif
CUresult cuCtxSynchronize() { return as_driver(cudaDeviceSynchronize); }
CUresult cuStreamSynchronize(CUstream stream) {
  return as_driver([&] { return cudaStreamSynchronize(stream); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = only_context();
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  return context == nullptr ? CUDA_SUCCESS : cuCtxGetCurrent(context);
}
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice /*device*/) {
  return cuCtxGetCurrent(context);
}
#if CUDA_VERSION >= 12050
extern "C" CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* /*more*/,
                                   unsigned /*flags*/, CUdevice /*device*/) {
  return cuCtxGetCurrent(context);
}
#endif
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return cuCtxGetCurrent(context);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return as_driver([&] {
    return cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device);
  });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = cudaGetErrorName(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return as_driver([&] { return load_file_into(module, path); });
}
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return as_driver([&] { return load_into(module, image); });
}
CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, image);
}
CUresult cuModuleUnload(CUmodule module) {
  return as_driver([&] { return unload(module); });
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return as_driver([&] { return find_kernel(function, module, name); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return as_driver([&] {
    Module& loaded = reinterpret_cast<Binary*>(module)->module();
    if (!loaded.syntax().variables.contains(name)) return cudaErrorSymbolNotFound;
    const Range& range = loaded.variable(name);
    if (address != nullptr) *address = range.begin;
    if (bytes != nullptr) *bytes = range.end - range.begin;
    return cudaSuccess;
  });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*options*/,
                           void** /*values*/, unsigned /*count*/, CUlibraryOption* /*more*/,
                           void** /*more_values*/, unsigned /*more_count*/) {
  return as_driver([&] { return load_into(library, image); });
}
CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* /*options*/,
                               void** /*values*/, unsigned /*count*/, CUlibraryOption* /*more*/,
                               void** /*more_values*/, unsigned /*more_count*/) {
  return as_driver([&] { return load_file_into(library, path); });
}
CUresult cuLibraryUnload(CUlibrary library) {
  return as_driver([&] { return unload(library); });
}
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return as_driver([&] { return find_kernel(kernel, library, name); });
}
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  *function = reinterpret_cast<CUfunction>(kernel);
  return CUDA_SUCCESS;
}

#if CUDART_VERSION >= 12080
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image,
                                cudaJitOption* /*options*/, void** /*values*/, unsigned /*count*/,
                                cudaLibraryOption* /*more*/, void** /*more_values*/,
                                unsigned /*more_count*/) {
  return guarded([&] { return load_into(library, image); });
}
cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return guarded([&] { return unload(library); });
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return guarded([&] { return find_kernel(kernel, library, name); });
}
#endif

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return as_driver([&] {
    return cudaFuncSetAttribute(function, static_cast<cudaFuncAttribute>(attribute), value);
  });
}
CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice /*device*/) {
  return cuFuncSetAttribute(reinterpret_cast<CUfunction>(kernel), attribute, value);
}
extern "C" cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel,
                                                       cudaFuncAttribute attribute, int value,
                                                       int /*device*/) {
  return cudaFuncSetAttribute(kernel, attribute, value);
}
CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice /*device*/) {
  return cuFuncGetAttribute(value, attribute, reinterpret_cast<CUfunction>(kernel));
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return as_driver([&] {
    cudaFuncAttributes all{};
    const cudaError_t error = cudaFuncGetAttributes(&all, function);
    // In the order of CUfunction_attribute.
    const std::array values{all.maxThreadsPerBlock,
                            static_cast<int>(all.sharedSizeBytes),
                            static_cast<int>(all.constSizeBytes),
                            static_cast<int>(all.localSizeBytes),
                            all.numRegs,
                            all.ptxVersion,
                            all.binaryVersion,
                            all.cacheModeCA,
                            all.maxDynamicSharedSizeBytes};
    if (attribute >= values.size())
      unsupported("the function attribute " + std::to_string(attribute));
    *value = values[attribute];
    return error;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t bytes) {
  return as_driver([&] {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, bytes);
  });
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, CUfunction function, int blocks,
                                                 int threads) {
  return as_driver([&] {
    cudaFuncAttributes attributes{};
    cudaError_t error = cudaFuncGetAttributes(&attributes, function);
    *bytes = 0;
    const auto most = static_cast<size_t>(attributes.maxDynamicSharedSizeBytes);
    for (size_t step = std::bit_floor(most); step != 0 && error == cudaSuccess; step /= 2) {
      if (*bytes + step > most) continue;
      int fit = 0;
      error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, function, threads, *bytes + step);
      if (fit >= blocks) *bytes += step;
    }
    return error;
  });
}

CUresult cuOccupancyMaxPotentialClusterSize(int* size, CUfunction function,
                                            const CUlaunchConfig* given) {
  const cudaLaunchConfig_t config = as_runtime(*given);
  return as_driver([&] { return cudaOccupancyMaxPotentialClusterSize(size, function, &config); });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                      const CUlaunchConfig* given) {
  const cudaLaunchConfig_t config = as_runtime(*given);
  return as_driver([&] { return cudaOccupancyMaxActiveClusters(clusters, function, &config); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* given, CUfunction function, void** arguments,
                          void** extra) {
  const cudaLaunchConfig_t config = as_runtime(*given);
  return as_driver([&] {
    std::vector<void*> unpacked;
    for (; extra != nullptr && *extra != nullptr; extra += 2) {
      if (std::bit_cast<uintptr_t>(*extra) != CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) continue;
      for (const Range& parameter : symbol_at(function).kernel().parameters.ranges())
        unpacked.push_back(static_cast<std::byte*>(extra[1]) + parameter.begin);
    }
    return cudaLaunchKernelExC(&config, function, unpacked.empty() ? arguments : unpacked.data());
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  const CUlaunchConfig config{grid_x,  grid_y,  grid_z,       block_x,
                              block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** arguments) {
  return as_driver([&] {
    return cudaLaunchCooperativeKernel(function, {grid_x, grid_y, grid_z},
                                       {block_x, block_y, block_z}, arguments, shared_bytes,
                                       stream);
  });
}

// Only NVIDIA's own runtime asks for this, and it cannot work without.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*name*/) {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  machine().note_foreign_runtime(caller.dli_fname != nullptr ? caller.dli_fname : "a library");
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* status) {
  return as_driver([&] {
    *function = entry_point(name);
    if (status != nullptr)
      *status =
          *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return cudaSuccess;
  });
}

extern "C" {
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  return guarded([&] {
    *function = entry_point(name);
    if (status != nullptr)
      *status =
          *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
  });
}
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
