// The emulator as a device.
#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "harness/devices/device.h"
#include "harness/devices/emulated_torch.h"
#include "harness/emulator/machine.h"

namespace fusecheck {
namespace {

using emulator::FaultKind;
using emulator::machine;

std::optional<Kind> kind_of(FaultKind fault) {
  switch (fault) {
    case FaultKind::bounds: return Kind::bounds;
    case FaultKind::misaligned: return Kind::misaligned;
    case FaultKind::launch: return Kind::launch;
    case FaultKind::trap: return Kind::crash;
    case FaultKind::hang: return Kind::hang;
    case FaultKind::sync: return Kind::sync;
    case FaultKind::unsupported: break;
  }
  return std::nullopt;
}

class EmulatorDevice : public Device {
 public:
  void prepare() override {
    backend_ = emulate_backend();
    operators_ = emulate_operators();
  }

  void start() override { use_own_stream(!in_caller); }

  void finish() override {
    emulated_stream() = nullptr;
    operators_.reset();
    backend_.reset();
  }

  void configure() override {
    machine().profile = {static_cast<uint32_t>(settings.circumstances.multiprocessors),
                         settings.circumstances.schedule,
                         settings.instruction_budget,
                         settings.poison.fresh,
                         settings.heartbeat,
                         settings.circumstances.tiled || settings.circumstances.dry};
    machine().sanitizer.begin_run(settings.experiment);
  }

  void begin_case(bool detailed, bool new_target) override {
    if (new_target) machine().coverage.reset();
    machine().coverage.detailed = detailed;
  }

  void begin_call(bool backward) override {
    machine().streams.begin_call(std::bit_cast<uintptr_t>(stream()));
    machine().coverage.backward = backward;
  }

  void plant(std::optional<uint64_t> mutant) override { machine().mutants.chosen = mutant; }

  Trace take_trace() override {
    Trace trace = machine().coverage.take();
    trace.watched = true;
    machine().mutants.take(trace);
    return trace;
  }

  // The work runs as it is recorded. A replay then only needs the same memory to be there.
  void begin_capture() override {
    machine().sanitizer.older_memory.emplace();
    machine().streams.host_waited = false;
  }

  std::string end_capture() override {
    recorded_ = *std::exchange(machine().sanitizer.older_memory, std::nullopt);
    std::erase_if(recorded_,
                  [](const auto& entry) { return machine().memory.find(entry.first) == nullptr; });
    return machine().streams.host_waited ? "it waits for the stream that is being recorded" : "";
  }

  std::string replay_capture() override {
    for (const auto& [start, source] : recorded_) {
      if (machine().memory.find(start) == nullptr)
        return "memory that a later call has freed is used at " + source;
    }
    return "";
  }

  std::optional<DeviceFault> synchronize() override {
    remarks.unordered = machine().streams.end_call();
    remarks.suspects = machine().sanitizer.suspects;
    remarks.split_barrier = machine().sanitizer.split_barrier;
    remarks.tensor_cores.tf32 |= std::exchange(machine().used_tf32, false);
    const std::optional<emulator::Fault> fault = machine().take_fault();
    if (!fault) return std::nullopt;
    return DeviceFault{kind_of(fault->kind), fault->what(), fault->source};
  }

  // A dry run leaves zeros and half-done work behind.
  bool spoiled() const override {
    return machine().profile.dry && !machine().memory.ranges().empty();
  }

  void* stream() override { return emulated_stream(); }

  Emulated take_emulated() override {
    return {std::exchange(machine().executed, 0), std::exchange(machine().seconds, 0)};
  }

  bool checks_bounds() const override { return true; }
  void declare(std::byte* start, size_t bytes, const std::string& name) override {
    machine().add_memory(start, bytes, name);
  }
  void forget(std::byte* start) override { machine().remove_memory(start); }
  void declare_argument(std::byte* start, bool read_only) override {
    emulator::Range* range = machine().memory.find(std::bit_cast<uint64_t>(start));
    if (range == nullptr) return;
    range->fresh = false;
    range->argument = true;
    range->read_only = read_only;
  }
  std::string writer_of(const std::byte* start) override {
    return machine().sanitizer.input_writers[std::bit_cast<uint64_t>(start)];
  }

  size_t granule() const override { return 4096; }

  // Pages cost nothing until they are touched, so all of them are mapped.
  std::byte* reserve(size_t bytes, std::span<const ByteRange> /*mapped*/) override {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return static_cast<std::byte*>(start);
  }
  void release(std::byte* start, size_t bytes, std::span<const ByteRange> /*mapped*/) override {
    munmap(start, bytes);
  }

  void fill(std::byte* to, uint8_t value, size_t bytes) override { std::memset(to, value, bytes); }
  void write(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
  }
  void read(std::span<std::byte> to, const std::byte* from) override {
    std::copy_n(from, to.size(), to.begin());
  }

 private:
  Installation backend_;
  Installation operators_;
  std::map<uint64_t, std::string> recorded_;
};

}  // namespace

Device& linked_device() {
  static auto* device = new EmulatorDevice;  // outlives every tensor
  return *device;
}

}  // namespace fusecheck
