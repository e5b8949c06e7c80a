#include <sys/mman.h>

#include <cstring>

#include "harness/devices/emulator.h"
#include "harness/emulator/machine.h"

namespace fusecheck {
namespace {

using emulator::host_address;
using emulator::host_view;
using emulator::machine;

class EmulatorMemory : public Memory {
 public:
  bool checks_bounds() const override { return true; }
  void declare(std::byte* start, size_t bytes, const std::string& name) override {
    machine().add_memory(start, bytes, name);
  }
  void forget(std::byte* start) override { machine().remove_memory(start); }
  void declare_argument(std::byte* start, bool read_only) override {
    emulator::Range* range = machine().memory.find(host_address(start));
    if (range == nullptr) return;
    range->fresh = false;
    range->argument = true;
    range->read_only = read_only;
  }
  std::string writer_of(const std::byte* start) override {
    return machine().sanitizer.input_writers[host_address(start)];
  }

  size_t granule() const override { return 4096; }

  // Pages cost nothing until they are touched, so all of them are mapped.
  std::byte* reserve(size_t bytes, std::span<const ByteRange> /*mapped*/) override {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return emulator::device_view(static_cast<std::byte*>(start));
  }
  void release(std::byte* start, size_t bytes, std::span<const ByteRange> /*mapped*/) override {
    munmap(host_view(start), bytes);
  }

  void fill(std::byte* to, uint8_t value, size_t bytes) override {
    std::memset(host_view(to), value, bytes);
  }
  void write(std::byte* to, std::span<const std::byte> from) override {
    std::copy_n(from.data(), from.size(), host_view(to));
  }
  void read(std::span<std::byte> to, const std::byte* from) override {
    std::copy_n(host_view(from), to.size(), to.begin());
  }
};

}  // namespace

std::unique_ptr<Memory> make_emulator_memory() { return std::make_unique<EmulatorMemory>(); }

}  // namespace fusecheck
