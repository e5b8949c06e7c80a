// The CUDA runtime's streams and events. Work is done when its call returns, so these only tell the
// stream checker what is ordered.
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
    event(machine().streams);
    return error_code(machine().sticky_fault());
  });
}

}  // namespace

cudaError_t cudaDeviceSynchronize() {
  return tell([](Streams& all) { all.synchronize_device(); });
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return tell([&](Streams& all) { all.synchronize_stream(handle_of(stream)); });
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  new_handle(stream);
  if ((flags & cudaStreamNonBlocking) != 0) return cudaSuccess;
  return tell([&](Streams& all) { all.add_blocking(handle_of(*stream)); });
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}
// Its work may go on, and the default stream still waits for that.
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return tell([&](Streams& all) { all.wait(handle_of(stream), handle_of(event)); });
}
cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  *status =
      machine().streams.capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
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
  return tell([&](Streams& all) { all.record(handle_of(event), handle_of(stream)); });
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return tell([&](Streams& all) { all.synchronize_event(handle_of(event)); });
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
