// A real GPU.
#include <ATen/Context.h>

#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <thread>

#include "harness/common/error.h"
#include "harness/common/stopwatch.h"
#include "harness/devices/guarded_allocator.h"
#include "harness/devices/launch_watch.h"

namespace fusecheck {
namespace {

// Looked up at run time, so that the worker builds on machines that have no driver.
template <class F>
F* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw InputError(std::string("the CUDA driver has no ") + name);
  return reinterpret_cast<F*>(function);
}
#define DRIVER(name) driver_function<decltype(name)>(#name)

// Holds the current stream back until the call has returned and the default stream has run dry.
enum class Gate : uint8_t { open, in_call, draining };

// A wrapper may itself wait for the current stream, so the gate also opens with time.
void wait_at_gate(void* state) {
  const auto& gate = *static_cast<std::atomic<Gate>*>(state);
  const Stopwatch clock;
  while (clock.seconds() < (gate == Gate::open ? 0.003 : (gate == Gate::in_call ? 0.02 : 0.5)))
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

constexpr size_t kPinnedBytes = size_t{2} << 20U;
constexpr CUmemLocation kGpu{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUmemAllocationProp kMemory{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = kGpu};

Kind kind_of_sticky(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) return Kind::bounds;
  if (error == cudaErrorMisalignedAddress) return Kind::misaligned;
  return error == cudaErrorLaunchTimeout ? Kind::hang : Kind::crash;
}

// Copies and fills ignore their errors: only a sticky one can fail them, and `synchronize` reports
// it.
class CudaDevice : public Device {
 public:
  // PyTorch's allocator cannot be put back, so in a caller's process only arguments are guarded.
  void prepare() override {
    namespace pluggable = torch::cuda::CUDAPluggableAllocator;
    if (in_caller) return;
    pluggable::changeCurrentAllocator(pluggable::createCustomAllocator(
        [](size_t bytes, int, cudaStream_t) -> void* {
          void* start = guarded_allocator().allocate(bytes);
          TORCH_CHECK_WITH(OutOfMemoryError, start != nullptr || bytes == 0, "CUDA out of memory");
          return start;
        },
        [](void* start, size_t, int, cudaStream_t) { guarded_allocator().free(start); }));
  }

  void start() override {
    if (const cudaError_t error = cudaSetDevice(0); error != cudaSuccess) {
      throw InputError(std::string("cannot use the GPU: ") + cudaGetErrorString(error));
    }
    at::globalContext().lazyInitDevice(c10::kCUDA);
    cudaDeviceSynchronize();  // what loading began on the default stream
    callers_stream_ = c10::cuda::getCurrentCUDAStream(0);
    own_stream_ = c10::cuda::getStreamFromPool();
    c10::cuda::setCurrentCUDAStream(*own_stream_);
  }

  void finish() override {
    if (callers_stream_) c10::cuda::setCurrentCUDAStream(*callers_stream_);
  }

  bool prevents_fork() const override {
    CUcontext context = nullptr;
    return DRIVER(cuCtxGetCurrent)(&context) != CUDA_ERROR_NOT_INITIALIZED;
  }

  void watch_launches() override {
    if (!in_caller && !watching_) watching_ = fusecheck::watch_launches(trace_);
  }
  Trace take_trace() override {
    trace_.watched = watching_.value_or(false);
    return std::exchange(trace_, {});
  }

  void configure() override {
    if (on_default_stream_ != settings.on_default_stream) {
      on_default_stream_ = settings.on_default_stream;
      cudaDeviceSynchronize();
      c10::cuda::setCurrentCUDAStream(on_default_stream_ ? c10::cuda::getDefaultCUDAStream(0)
                                                         : *own_stream_);
    }
    at::Generator generator = at::globalContext().defaultGenerator(c10::Device(c10::kCUDA, 0));
    generator.set_current_seed(settings.circumstances.schedule);
  }

  void hold_back(std::span<const std::span<std::byte>> ranges) override {
    std::vector<std::byte*> copies;
    for (const std::span<std::byte> range : ranges) {
      copies.push_back(guarded_allocator().allocate(range.size()));
      if (copies.back() == nullptr) throw std::bad_alloc();
      cudaMemcpyAsync(copies.back(), range.data(), range.size(), cudaMemcpyDeviceToDevice,
                      current());
      fill(range.data(), settings.poison.fresh, range.size());
    }
    cudaDeviceSynchronize();
    gate_ = Gate::in_call;
    cudaLaunchHostFunc(current(), wait_at_gate, &gate_);
    for (size_t i = 0; i < ranges.size(); ++i) {
      cudaMemcpyAsync(ranges[i].data(), copies[i], ranges[i].size(), cudaMemcpyDeviceToDevice,
                      current());
      guarded_allocator().free(copies[i]);  // it is not used again before the next run
    }
  }

  // The relaxed mode lets the allocator map memory meanwhile.
  void begin_capture() override {
    if (graph_ != nullptr) cudaGraphDestroy(std::exchange(graph_, nullptr));
    cudaStreamBeginCapture(current(), cudaStreamCaptureModeRelaxed);
  }

  std::string end_capture() override {
    const cudaError_t error = cudaStreamEndCapture(current(), &graph_);
    cudaGetLastError();
    return error == cudaSuccess ? "" : cudaGetErrorString(error);
  }

  std::string replay_capture() override {
    cudaGraphExec_t runnable = nullptr;
    if (const cudaError_t error = cudaGraphInstantiate(&runnable, graph_, 0); error != cudaSuccess)
      return cudaGetErrorString(error);
    cudaGraphLaunch(runnable, current());
    cudaStreamSynchronize(current());
    cudaGraphExecDestroy(runnable);
    return "";
  }

  std::optional<DeviceFault> synchronize() override {
    if (gate_ == Gate::in_call) {
      gate_ = Gate::draining;
      cudaStreamSynchronize(cudaStreamLegacy);
      gate_ = Gate::open;
    }
    const cudaError_t sticky = cudaDeviceSynchronize();
    const cudaError_t last = cudaGetLastError();
    if (sticky != cudaSuccess) {
      usable_ = false;
      return DeviceFault{kind_of_sticky(sticky), cudaGetErrorString(sticky)};
    }
    if (last == cudaSuccess) return std::nullopt;
    return DeviceFault{Kind::launch, cudaGetErrorString(last)};
  }

  bool usable() const override { return usable_; }
  void* stream() override { return current(); }
  bool checks_bounds() const override { return false; }
  size_t granule() const override {
    static const size_t bytes = [] {
      size_t granule = 0;
      cudaFree(nullptr);  // makes the context current
      if (DRIVER(cuMemGetAllocationGranularity)(&granule, &kMemory,
                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
        throw InputError("this GPU has no virtual memory management; use --device emulator");
      }
      return granule;
    }();
    return bytes;
  }

  std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) override {
    CUdeviceptr base = 0;
    if (DRIVER(cuMemAddressReserve)(&base, bytes, 0, 0, 0) != CUDA_SUCCESS) return nullptr;
    auto* start = reinterpret_cast<std::byte*>(base);  // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < mapped.size(); ++i) {
      if (map(base + mapped[i].begin, mapped[i].end - mapped[i].begin)) continue;
      release(start, bytes, mapped.first(i));
      return nullptr;
    }
    return start;
  }

  void release(std::byte* start, size_t bytes, std::span<const ByteRange> mapped) override {
    const auto base = reinterpret_cast<CUdeviceptr>(start);
    cudaDeviceSynchronize();
    for (const ByteRange& range : mapped)
      DRIVER(cuMemUnmap)(base + range.begin, range.end - range.begin);
    DRIVER(cuMemAddressFree)(base, bytes);
  }

  void fill(std::byte* to, uint8_t value, size_t bytes) override {
    cudaMemsetAsync(to, value, bytes, current());
  }

  void write(std::byte* to, std::span<const std::byte> from) override {
    cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, current());
  }

  // A copy to pageable memory returns only when it is done.
  void read(std::span<std::byte> to, const std::byte* from) override {
    if (!to.empty()) cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, current());
  }

  // Copies to pinned memory do not wait, so all of them cost one round trip.
  std::span<const std::byte> read_all(std::span<const std::span<const std::byte>> ranges) override {
    size_t bytes = 0;
    for (const std::span<const std::byte> range : ranges) bytes += range.size();
    if (pinned_ == nullptr) cudaMallocHost(&pinned_, kPinnedBytes);
    if (pinned_ == nullptr || bytes > kPinnedBytes) return Device::read_all(ranges);
    auto* next = static_cast<std::byte*>(pinned_);
    for (const std::span<const std::byte> range : ranges) {
      read({next, range.size()}, range.data());
      next += range.size();
    }
    cudaStreamSynchronize(current());
    return {next - bytes, bytes};
  }

 private:
  static cudaStream_t current() { return c10::cuda::getCurrentCUDAStream(0).stream(); }

  static bool map(CUdeviceptr start, size_t bytes) {
    CUmemGenericAllocationHandle memory = 0;
    if (DRIVER(cuMemCreate)(&memory, bytes, &kMemory, 0) != CUDA_SUCCESS) return false;
    const CUmemAccessDesc access{kGpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const bool mapped = DRIVER(cuMemMap)(start, bytes, 0, memory, 0) == CUDA_SUCCESS &&
                        DRIVER(cuMemSetAccess)(start, bytes, &access, 1) == CUDA_SUCCESS;
    DRIVER(cuMemRelease)(memory);  // the mapping keeps it
    return mapped;
  }

  std::optional<c10::cuda::CUDAStream> callers_stream_;
  bool usable_ = true;
  bool on_default_stream_ = false;
  void* pinned_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  Trace trace_;
  std::optional<bool> watching_;  // once it has been tried
  std::optional<c10::cuda::CUDAStream> own_stream_;
  std::atomic<Gate> gate_ = Gate::open;
};

}  // namespace

Device& linked_device() {
  static auto* device = new CudaDevice;  // outlives every tensor
  return *device;
}

}  // namespace fusecheck
