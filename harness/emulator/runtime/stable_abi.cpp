// The functions of PyTorch's stable ABI that only its CUDA library has. They are plain C, and each
// returns zero on success.
#include <cstring>

#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

struct StreamGuard {
  int device = current_ordinal();
  int guarded = 0;
  void* stream = nullptr;  // of the guarded device
};

}  // namespace

extern "C" {

int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream) {
  *stream = current_stream(device);
  return 0;
}

int32_t torch_set_current_cuda_stream(void* stream, int32_t device) {
  current_stream(device) = stream;
  return 0;
}

int32_t torch_get_cuda_stream_from_pool(bool /*urgent*/, int32_t device, cudaStream_t* stream) {
  const WithOrdinal current(device);
  return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}

int32_t torch_cuda_stream_synchronize(cudaStream_t stream, int32_t device) {
  const WithOrdinal current(device);
  return cudaStreamSynchronize(stream);
}

// A guard is what it puts back.
int32_t aoti_torch_create_cuda_stream_guard(void* stream, int32_t device, void** guard) {
  *guard =
      new StreamGuard{.guarded = device, .stream = std::exchange(current_stream(device), stream)};
  return device < 0 ? cudaSuccess : cudaSetDevice(device);
}
int32_t aoti_torch_delete_cuda_stream_guard(void* guard) {
  const std::unique_ptr<StreamGuard> outer(static_cast<StreamGuard*>(guard));
  current_stream(outer->guarded) = outer->stream;
  return cudaSetDevice(outer->device);
}

int32_t aoti_torch_create_cuda_guard(int32_t device, void** guard) {
  *guard = std::bit_cast<void*>(intptr_t{current_ordinal()});
  return cudaSetDevice(device);
}
int32_t aoti_torch_cuda_guard_set_index(void* /*guard*/, int32_t device) {
  return cudaSetDevice(device);
}
int32_t aoti_torch_delete_cuda_guard(void* guard) {
  return cudaSetDevice(static_cast<int>(std::bit_cast<intptr_t>(guard)));
}

int32_t aoti_torch_cuda_caching_allocator_raw_alloc(uint64_t bytes, void** pointer) {
  return cudaMallocAsync(pointer, bytes, static_cast<cudaStream_t>(current_stream()));
}
int32_t aoti_torch_cuda_caching_allocator_raw_delete(void* pointer) {
  return cudaFreeAsync(pointer, static_cast<cudaStream_t>(current_stream()));
}

int32_t torch_c10_cuda_check_msg(cudaError_t error, const char* /*file*/, const char* /*function*/,
                                 uint32_t /*line*/, bool /*assertions*/, char** message) {
  *message = nullptr;
  if (error == cudaSuccess) return 0;
  cudaGetLastError();
  *message = strdup(("CUDA error: " + std::string(cudaGetErrorString(error))).c_str());
  return 0;
}
void torch_c10_cuda_free_error_msg(char* message) { std::free(message); }

}  // extern "C"
