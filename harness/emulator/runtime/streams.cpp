// The CUDA runtime's streams and events. Work is done when its call returns, so these only tell the
// stream checker, or a graph that is being recorded, what is ordered.
#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

template <class Handle>
cudaError_t new_handle(Handle* handle) {
  static std::atomic<uintptr_t> next = 0x100;
  *handle = reinterpret_cast<Handle>(next++);  // NOLINT(performance-no-int-to-ptr)
  return cudaSuccess;
}

template <class F>
cudaError_t tell(F event) {
  return guarded([&] {
    event(machine());
    return error_code(machine().sticky_fault());
  });
}

template <class F>
cudaError_t wait_with(F wait) {
  return guarded([&] {
    return wait() ? error_code(machine().sticky_fault()) : cudaErrorStreamCaptureUnsupported;
  });
}

}  // namespace

cudaError_t cudaDeviceSynchronize() {
  return wait_with([] { return machine().synchronize_device(); });
}
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_with([&] { return machine().synchronize_stream(handle_of(stream)); });
}

// The function may tell any thread that the work before it is done.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return tell([&](Machine& gpu) {
    gpu.submit(handle_of(stream), [=](uintptr_t on) {
      machine().streams.synchronize_stream(on);
      function(data);
    });
  });
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned /*flags*/) {
  const cudaError_t error = cudaStreamSynchronize(stream);
  callback(stream, error, data);
  return error;
}
cudaError_t cudaStreamGetPriority(cudaStream_t /*stream*/, int* priority) {
  *priority = 0;
  return cudaSuccess;
}
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  *id = handle_of(stream);
  return cudaSuccess;
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  new_handle(stream);
  const std::scoped_lock lock(machine().mutex);
  machine().streams.handles.add(handle_of(*stream), (flags & cudaStreamNonBlocking) == 0);
  return cudaSuccess;
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}
// Its work may go on, and the default stream still waits for that.
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return tell([&](Machine& gpu) { gpu.wait_for_event(handle_of(stream), handle_of(event)); });
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -1;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return new_handle(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return new_handle(event);
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return tell([&](Machine& gpu) { gpu.record_event(handle_of(event), handle_of(stream)); });
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_with([&] { return machine().synchronize_event(handle_of(event)); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  *milliseconds = 1;
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) { return cudaSuccess; }
