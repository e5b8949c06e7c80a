// The allocator, device guard and hooks that LibTorch expects of a CUDA backend.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>

#include "harness/emulator/machine.h"
#include "harness/torch/device.h"
#include "harness/torch/emulated/emulated_torch.h"

namespace fusecheck {
namespace {

c10::DeviceIndex ordinal() { return static_cast<c10::DeviceIndex>(emulator::current_ordinal()); }
c10::DeviceIndex count_devices() {
  return static_cast<c10::DeviceIndex>(emulator::machine().devices);
}
c10::Device gpu() { return {c10::kCUDA, ordinal()}; }
emulator::Streams& streams() { return emulator::machine().streams; }

void* new_stream(int device) {
  void* handle = new char;  // an address that no other stream has
  const emulator::WithOrdinal current(device);
  const std::scoped_lock lock(emulator::machine().mutex);
  streams().handles.add(std::bit_cast<uintptr_t>(handle), false);
  return handle;
}

// A default stream's handle does not tell its device.
uintptr_t handle_of(const c10::Stream& stream) {
  const emulator::WithOrdinal current(stream.device_index());
  return emulator::StreamHandles::distinct(stream.id());
}

class Allocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* start = current_device().allocator.allocate(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, start != nullptr || bytes == 0, "CUDA out of memory");
    emulator::Machine& machine = emulator::machine();
    const std::scoped_lock lock(machine.mutex);
    const auto stream = std::bit_cast<uintptr_t>(emulator::current_stream());
    if (!machine.capture || !machine.capture->records(stream)) {
      if (start != nullptr) streams().note_cached(emulator::host_address(start), bytes, stream);
      return {start, start, raw_deleter(), gpu()};
    }
    // Each replay of the graph uses it again.
    using Owner = std::shared_ptr<void>;
    const Owner& owner = machine.capture->graph.memory.emplace_back(start, raw_deleter());
    return {start, new Owner(owner), [](void* own) { delete static_cast<Owner*>(own); }, gpu()};
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* start) { current_device().allocator.free(start); };
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(emulator::host_view(to), emulator::host_view(from), bytes);
  }
};

// Kernels may use this memory too.
class PinnedAllocator : public Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* start =
        bytes == 0 ? nullptr : emulator::machine().allocate_on_host(bytes, "a pinned tensor");
    TORCH_CHECK_WITH(OutOfMemoryError, start != nullptr || bytes == 0, "out of pinned memory");
    return {start, start, raw_deleter(), c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* start) {
      emulator::machine().remove_memory(start);
      std::free(start);
    };
  }
};

// A stream's id is its handle.
class Guard : public c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
 public:
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = gpu();
    setDevice(device);
    return before;
  }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() < count_devices(), "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) emulator::current_ordinal() = static_cast<uint8_t>(device.index());
  }
  c10::DeviceIndex deviceCount() const noexcept override { return count_devices(); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return wrap(new_stream(device.index()), device);
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    const std::scoped_lock lock(emulator::machine().mutex);
    streams().note_recorded_use(emulator::host_address(data.get()), handle_of(stream));
  }
  c10::Device getDevice() const override { return gpu(); }
  c10::Stream getStream(c10::Device device) const noexcept override {
    return wrap(emulator::current_stream(device.index()), device);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return wrap(nullptr, device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    void*& current = emulator::current_stream(stream.device_index());
    return wrap(std::exchange(current, std::bit_cast<void*>(stream.id())), stream.device());
  }
  void* getStreamNativeHandle(const c10::Stream stream) const override {
    return std::bit_cast<void*>(stream.id());
  }
  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    *event = static_cast<void*>(event);  // its own address is as good a handle as any
    emulator::machine().record_event(std::bit_cast<uintptr_t>(*event), handle_of(stream));
  }
  void block(void* event, const c10::Stream& stream) const override {
    emulator::machine().wait_for_event(handle_of(stream), std::bit_cast<uintptr_t>(event));
  }
  void synchronizeEvent(void* event) const override {
    require_wait(emulator::machine().synchronize_event(std::bit_cast<uintptr_t>(event)));
  }
  bool queryEvent(void* event) const override {
    synchronizeEvent(event);
    return true;
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    require_wait(emulator::machine().synchronize_stream(handle_of(stream)));
  }
  void synchronizeDevice(c10::DeviceIndex device) const override {
    const emulator::WithOrdinal current(device);
    require_wait(emulator::machine().synchronize_device());
  }

 private:
  static c10::Stream wrap(void* handle, c10::Device device) {
    return c10::Stream(c10::Stream::UNSAFE, device.has_index() ? device : gpu(),
                       std::bit_cast<c10::StreamId>(handle));
  }
};

class Hooks : public at::CUDAHooksInterface {
 public:
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return count_devices(); }
  c10::DeviceIndex getCurrentDevice() const override { return ordinal(); }
  c10::DeviceIndex current_device() const override { return ordinal(); }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    static auto* allocator = new PinnedAllocator;
    return allocator;
  }
  bool isPinnedPtr(const void* address) const override {
    return emulator::host_view(address) == address &&
           emulator::machine().is_device_memory(address, 1);
  }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*device*/) const override {
    return emulated_generator();
  }
  at::Generator getNewGenerator(c10::DeviceIndex /*device*/) const override {
    return make_emulated_generator();
  }
  c10::Allocator* getCUDADeviceAllocator() const override { return c10::GetAllocator(c10::kCUDA); }
};

// LibTorch makes its hooks once, as `import torch` runs, and has no way to replace them. Neither
// they nor ours have any data, so changing the object's class is changing its one pointer.
using HooksBytes = std::array<std::byte, sizeof(at::CUDAHooksInterface)>;
static_assert(sizeof(Hooks) == sizeof(HooksBytes) && sizeof(HooksBytes) == sizeof(void*));

void* hooks_in_use() { return const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks()); }

c10::Allocator* allocator_in_use() {
  try {
    return c10::GetAllocator(c10::kCUDA);
  } catch (const c10::Error&) {
    return nullptr;
  }
}

class Backend {
 public:
  Backend() {
    static auto* allocator = new Allocator;
    static const Guard guard;
    std::memcpy(hooks_.data(), hooks_in_use(), hooks_.size());
    new (hooks_in_use()) Hooks;
    install(allocator, &guard);
  }
  ~Backend() {
    std::memcpy(hooks_in_use(), hooks_.data(), hooks_.size());
    install(allocator_, guard_);
  }
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

 private:
  static void install(c10::Allocator* allocator, const c10::impl::DeviceGuardImplInterface* guard) {
    c10::SetAllocator(c10::kCUDA, allocator, /*priority=*/255);
    const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, guard);
  }

  HooksBytes hooks_{};
  c10::Allocator* allocator_ = allocator_in_use();
  const c10::impl::DeviceGuardImplInterface* guard_ =
      c10::impl::hasDeviceGuardImpl(c10::kCUDA) ? c10::impl::getDeviceGuardImpl(c10::kCUDA)
                                                : nullptr;
};

}  // namespace

void require_wait(bool was_allowed) {
  TORCH_CHECK(was_allowed, "CUDA error: operation not permitted when stream is capturing");
}

Installation emulate_backend() { return std::make_shared<Backend>(); }

void use_default_streams() {
  for (int device = 0; device < emulator::kMaxDevices; ++device)
    emulator::current_stream(device) = nullptr;
}

// Code that was built against libc10_cuda asks it for the current stream. Its CUDAStream is a
// Stream.
void use_own_stream(bool everywhere) {
  static const std::array<void*, emulator::kMaxDevices> handles{new_stream(0), new_stream(1)};
  for (int device = 0; device < count_devices(); ++device)
    emulator::current_stream(device) = handles.at(device);
  void* library = everywhere ? dlopen("libc10_cuda.so", RTLD_NOW | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return;
  auto* wrap = reinterpret_cast<c10::Stream (*)(void*, c10::DeviceIndex)>(
      dlsym(library, "_ZN3c104cuda21getStreamFromExternalEP11CUstream_sta"));
  auto* set = reinterpret_cast<void (*)(c10::Stream)>(
      dlsym(library, "_ZN3c104cuda20setCurrentCUDAStreamENS0_10CUDAStreamE"));
  try {
    TORCH_CHECK(wrap != nullptr && set != nullptr);
    for (c10::DeviceIndex device = 0; device < count_devices(); ++device)
      set(wrap(handles.at(device), device));
  } catch (const c10::Error&) {
    use_default_streams();  // both must agree, and then nothing is found
    emulator::machine().take_fault();
  }
}

}  // namespace fusecheck
