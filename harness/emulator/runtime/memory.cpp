// The CUDA runtime's allocations, copies and fills.
#include <cstdlib>
#include <cstring>

#include "harness/emulator/runtime/errors.h"

using namespace fusecheck;
using namespace fusecheck::emulator;

namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kPitchUnit = 512;
constexpr const char* kManaged = "managed memory";

// `height` rows of `width` bytes.
struct Rows {
  const void* start;
  size_t pitch;
  size_t width;
  size_t height;

  size_t extent() const { return width == 0 || height == 0 ? 0 : pitch * (height - 1) + width; }
  std::byte* row(size_t index) const {
    return std::bit_cast<std::byte*>(host_address(start)) + index * pitch;
  }
  bool is_worth_writing() const {
    return extent() != 0 && !(machine().profile.dry && extent() > kMaxDryWork);
  }
};

void add_rows(Footprint& footprint, const char* what, const Rows& rows, bool on_device,
              bool writes) {
  if (rows.extent() == 0) return;
  if ((on_device || rows.start != rows.row(0)) &&
      !machine().is_device_memory(rows.start, rows.extent())) {
    throw Fault(FaultKind::bounds, std::string(what) + " of " + std::to_string(rows.extent()) +
                                       " bytes leaves its allocation");
  }
  machine().add_to(footprint, rows.start, rows.width, writes);
  machine().add_to(footprint, rows.row(rows.height - 1), rows.height > 1 ? rows.width : 0, writes);
  if (writes) machine().note_host_write(rows.start);
}

void copy_rows(const Rows& to, const Rows& from, cudaMemcpyKind kind, uintptr_t stream) {
  const bool both = kind == cudaMemcpyDeviceToDevice;
  Footprint footprint;
  add_rows(footprint, "a cudaMemcpy", to, both || kind == cudaMemcpyHostToDevice, true);
  add_rows(footprint, "a cudaMemcpy", from, both || kind == cudaMemcpyDeviceToHost, false);
  for (size_t row = 0; row < to.height && to.is_worth_writing(); ++row)
    std::memmove(to.row(row), from.row(row), to.width);
  machine().note_work(stream, "a cudaMemcpy", footprint);
  if (const uint64_t first = host_address(from.start); machine().audit && to.start == to.row(0))
    machine().audit->note_copy({first, first + from.extent()}, true);
}

void* allocate(size_t bytes) {
  if (bytes > properties_of(machine().profile.gpu).memory_bytes()) return nullptr;
  const std::scoped_lock lock(machine().mutex);
  machine().backlog.limit_memory();
  // The spare bytes keep an overrun out of the next allocation.
  return std::aligned_alloc(kAlignment, (bytes / kAlignment + 16) * kAlignment);
}

cudaError_t allocate_on_host(void** pointer, size_t bytes, const char* name) {
  const bool fits = bytes <= properties_of(machine().profile.gpu).memory_bytes();
  *pointer = fits ? machine().allocate_on_host(bytes, name) : nullptr;
  return remember(*pointer != nullptr ? cudaSuccess : cudaErrorMemoryAllocation);
}

// Pageable or pinned.
bool is_host_s_own(const void* pointer) {
  const Range* range = machine().memory.find(host_address(pointer));
  return range == nullptr || (range->on_host && range->name != kManaged);
}

// A fill that is not called asynchronous still is, unless the host can see its memory.
cudaError_t after_fill(cudaError_t error, const void* pointer, cudaStream_t stream) {
  return error != cudaSuccess ? error : guarded([&] {
    const Range* range = machine().memory.find(host_address(pointer));
    return range != nullptr && range->on_host ? cudaStreamSynchronize(stream) : cudaSuccess;
  });
}

bool is_forbidden_in_capture(const std::string& function) {
  const std::scoped_lock lock(machine().mutex);
  std::optional<Capture>& capture = machine().capture;
  if (!capture || capture->is_relaxed) return false;
  capture->refuse("it calls " + function + " while the stream is being recorded");
  return true;
}

cudaError_t release(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  const std::scoped_lock lock(machine().mutex);
  const Range* range = machine().memory.holder(host_address(pointer), host_address(pointer), 0);
  if (range == nullptr || machine().backlog.is_freed(range->begin))
    return remember(cudaErrorInvalidValue);
  machine().backlog.free({range->begin, range->end}, [pointer] {
    machine().remove_memory(pointer);
    std::free(host_view(pointer));
  });
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  void* start = allocate(bytes);
  *pointer = device_view(start);
  if (start == nullptr) return remember(cudaErrorMemoryAllocation);
  if (Rows{start, 0, bytes, 1}.is_worth_writing())
    std::memset(start, machine().profile.poison, bytes);
  machine().add_memory(start, bytes, "a cudaMalloc allocation");
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  if (is_forbidden_in_capture("cudaMalloc")) return remember(cudaErrorStreamCaptureUnsupported);
  return cudaMallocAsync(pointer, bytes, nullptr);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + kPitchUnit - 1) / kPitchUnit * kPitchUnit;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  if (is_forbidden_in_capture("cudaMallocManaged"))
    return remember(cudaErrorStreamCaptureUnsupported);
  return allocate_on_host(pointer, bytes, kManaged);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  if (is_forbidden_in_capture("cudaHostAlloc")) return remember(cudaErrorStreamCaptureUnsupported);
  return allocate_on_host(pointer, bytes, "pinned memory");
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, 0);
}

cudaError_t cudaFree(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (is_forbidden_in_capture("cudaFree")) return remember(cudaErrorStreamCaptureUnsupported);
  const std::scoped_lock lock(machine().mutex);
  if (!machine().capture) machine().streams.synchronize_all();
  return release(pointer);
}

cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }

// Work on other streams has to be over by then, as for a write.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return guarded([&] {
    if (std::optional<Capture>& capture = machine().capture;
        capture && capture->records(handle_of(stream))) {
      capture->graph.memory.emplace_back(pointer, release);  // each replay uses it again
      return cudaSuccess;
    }
    if (const Range* range = machine().memory.find(host_address(pointer))) {
      const Streams::OnDevice working(machine().streams);
      Footprint footprint;
      machine().add_to(footprint, pointer, range->end - range->begin, true);
      machine().note_work(handle_of(stream), "a cudaFreeAsync", footprint);
    }
    return release(pointer);
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  if (machine().is_device_memory(pointer, 1)) return remember(cudaErrorHostMemoryAlreadyRegistered);
  machine().add_host_memory(pointer, bytes, "pinned memory");
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* pointer) {
  machine().remove_memory(pointer);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* pointer, unsigned /*flags*/) {
  *on_device = pointer;
  return remember(machine().is_device_memory(pointer, 0) ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return guarded([&] {
    // CUDA 12's struct ends after these four fields.
    std::memset(static_cast<void*>(attributes), 0,
                offsetof(cudaPointerAttributes, hostPointer) + sizeof(void*));
    const Range* range = machine().memory.find(host_address(pointer));
    if (range == nullptr) return cudaSuccess;
    const cudaMemoryType shared =
        range->name == kManaged ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
    attributes->type = range->on_host ? shared : cudaMemoryTypeDevice;
    attributes->devicePointer = const_cast<void*>(pointer);
    attributes->hostPointer = range->on_host ? attributes->devicePointer : nullptr;
    return cudaSuccess;
  });
}

cudaError_t cudaMemset2DAsync(void* pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return guarded([&] {
    const Rows rows{pointer, pitch, width, height};
    const auto describe = [rows] {
      Backlog::Done done{"a cudaMemset"};
      add_rows(done.footprint, "a cudaMemset", rows, true, true);
      return done;
    };
    const Work fill = [=](uintptr_t on) {
      const Backlog::Done done = describe();
      for (size_t row = 0; row < height && rows.is_worth_writing(); ++row)
        std::memset(rows.row(row), value, width);
      machine().note_work(on, done.what, done.footprint);
    };
    // Benchmarks clear the cache in this way between their launches.
    const Range* range = machine().memory.find(host_address(pointer));
    if (range != nullptr && machine().backlog.has_room_for(range->begin) && !machine().capture) {
      machine().postpone(handle_of(stream), describe(), fill);
    } else {
      machine().submit(handle_of(stream), fill);
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemset2D(void* pointer, size_t pitch, int value, size_t width, size_t height) {
  return after_fill(cudaMemset2DAsync(pointer, pitch, value, width, height, nullptr), pointer,
                    nullptr);
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(pointer, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return fill_and_wait(pointer, value, bytes, nullptr);
}

cudaError_t cudaMemcpy2DAsync(void* destination, size_t destination_pitch, const void* source,
                              size_t source_pitch, size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  if (width > std::min(destination_pitch, source_pitch))
    return remember(cudaErrorInvalidPitchValue);
  return guarded([&] {
    const Rows to{destination, destination_pitch, width, height};
    const Rows from{source, source_pitch, width, height};
    machine().submit(handle_of(stream), std::bind_front(copy_rows, to, from, kind));
    const bool waits = !machine().is_device_memory(destination, 0) ||
                       (is_host_s_own(destination) && is_host_s_own(source));
    if (std::optional<Capture>& capture = machine().capture;
        capture && capture->records(handle_of(stream))) {
      capture->note_host_memory(source);
      capture->note_host_memory(destination);
    } else if (waits) {  // for a copy to pageable memory, or within the host
      machine().synchronize_stream(handle_of(stream));
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpy2D(void* destination, size_t destination_pitch, const void* source,
                         size_t source_pitch, size_t width, size_t height, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpy2DAsync(destination, destination_pitch, source, source_pitch,
                                              width, height, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemcpyPeerAsync(void* destination, int /*to*/, const void* source, int /*from*/,
                                size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(destination, bytes, source, bytes, bytes, 1, kind, stream);
}

namespace fusecheck::emulator {

cudaError_t copy_and_wait(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind,
                          cudaStream_t stream) {
  const cudaError_t error = cudaMemcpyAsync(destination, source, bytes, kind, stream);
  const bool stays_on_device = host_view(destination) != destination && host_view(source) != source;
  return error != cudaSuccess || stays_on_device ? error : cudaStreamSynchronize(stream);
}

cudaError_t fill_and_wait(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  return after_fill(cudaMemsetAsync(pointer, value, bytes, stream), pointer, stream);
}

}  // namespace fusecheck::emulator

cudaError_t cudaMemcpy(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return copy_and_wait(destination, source, bytes, kind, nullptr);
}
