// The driver API's allocations, copies, streams and events.
#include "harness/emulator/runtime/as_driver.h"

using namespace fusecheck::emulator;

namespace {

void* pointer_at(CUdeviceptr address) { return std::bit_cast<void*>(address); }

// Passes its arguments to a function of the runtime.
template <auto Function, class... Arguments>
CUresult through(Arguments... arguments) {
  return as_driver([&] { return Function(arguments...); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuMemGetInfo(size_t* free, size_t* total) { return through<cudaMemGetInfo>(free, total); }
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return through<cudaMalloc>(reinterpret_cast<void**>(address), bytes);
}
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return through<cudaMallocManaged>(reinterpret_cast<void**>(address), bytes, flags);
}
CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  return through<cudaMallocHost>(pointer, bytes);
}
CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return through<cudaHostAlloc>(pointer, bytes, flags);
}
CUresult cuMemFree(CUdeviceptr address) { return through<cudaFree>(pointer_at(address)); }
CUresult cuMemFreeHost(void* pointer) { return through<cudaFreeHost>(pointer); }

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return through<cudaMemcpy>(pointer_at(to), from, bytes, cudaMemcpyHostToDevice);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return through<cudaMemcpy>(to, pointer_at(from), bytes, cudaMemcpyDeviceToHost);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return through<cudaMemcpy>(pointer_at(to), pointer_at(from), bytes, cudaMemcpyDeviceToDevice);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return through<cudaMemcpyAsync>(pointer_at(to), from, bytes, cudaMemcpyHostToDevice, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return through<cudaMemcpyAsync>(to, pointer_at(from), bytes, cudaMemcpyDeviceToHost, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return through<cudaMemcpyAsync>(pointer_at(to), pointer_at(from), bytes, cudaMemcpyDeviceToDevice,
                                  stream);
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return through<cudaMemset>(pointer_at(to), value, count);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return through<cudaMemsetAsync>(pointer_at(to), value, count, stream);
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  const CUresult result = cuMemsetD32Async(to, value, count, nullptr);
  // A fill of no bytes waits as any other does.
  return result != CUDA_SUCCESS ? result : cuMemsetD8(to, 0, 0);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  CUresult result = CUDA_SUCCESS;
  for (size_t byte = 0; byte < sizeof(value) && result == CUDA_SUCCESS; ++byte) {
    result = through<cudaMemset2DAsync>(pointer_at(to + byte), sizeof(value),
                                        static_cast<int>(value >> 8 * byte & 0xffU), size_t{1},
                                        count, stream);
  }
  return result;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return through<cudaStreamCreateWithFlags>(stream, flags);
}
CUresult cuStreamQuery(CUstream stream) { return through<cudaStreamQuery>(stream); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return through<cudaStreamWaitEvent>(stream, event, flags);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return through<cudaStreamIsCapturing>(stream, reinterpret_cast<cudaStreamCaptureStatus*>(status));
}
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return through<cudaEventCreateWithFlags>(event, flags);
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return through<cudaEventRecord>(event, stream);
}
CUresult cuEventSynchronize(CUevent event) { return through<cudaEventSynchronize>(event); }
CUresult cuEventQuery(CUevent event) { return through<cudaEventQuery>(event); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return through<cudaEventElapsedTime>(milliseconds, start, end);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
