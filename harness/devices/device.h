// What the harness needs of a GPU, real or emulated. Each worker program links one implementation.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "harness/findings/outcome.h"

namespace fusecheck {

// Bytes that fill the memory nobody should read. Both defaults are NaN in every floating dtype, and
// kOtherPoison is a large number, for code that drops NaNs as fmax does.
struct Poison {
  uint8_t gaps = 0xff;   // an argument's storage, outside its view
  uint8_t fresh = 0xff;  // new allocations, `out` arguments and shared memory
  uint8_t bands = 0xff;  // around each allocation
};
constexpr uint8_t kOtherPoison = 0x7b;

struct RunSettings {
  Circumstances circumstances;
  Poison poison;
  uint64_t instruction_budget = 0;
  std::atomic<uint64_t>* heartbeat = nullptr;
};

struct DeviceFault {
  std::optional<Kind> kind;  // nothing for what the emulator does not support
  std::string message;
  std::string source;
};

// What was noticed about the kernel while it ran.
struct Remarks {
  bool tf32 = false;                        // it multiplies matrices in TF32
  std::vector<std::string> configurations;  // that its autotuners were made to choose
};

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  // In the process that forks: no thread or CUDA context may start.
  virtual void prepare() {}
  // Before the first case. Loading a target may have started the device already.
  virtual void start() {}
  // Undoes what it can of both, for a process that goes on to other work.
  virtual void finish() {}
  // Whether this process holds state that a child could not use.
  virtual bool prevents_fork() const { return false; }
  // Before each run, once `settings` is set.
  virtual void configure() {}
  // Waits for all work, and reports the first thing that went wrong since the last call.
  virtual std::optional<DeviceFault> synchronize() = 0;
  // False after an error from which this process cannot recover.
  virtual bool usable() const { return true; }
  virtual void* stream() = 0;

  // Whether every access is checked against `declare`d ranges. If not, allocations need bands.
  virtual bool checks_bounds() const = 0;
  virtual void declare(std::byte* /*start*/, size_t /*bytes*/, const std::string& /*name*/) {}
  virtual void forget(std::byte* /*start*/) {}

  // Address space with memory behind the `mapped` ranges, which are multiples of the granule.
  // Returns null when there is not enough.
  virtual size_t granule() const = 0;
  virtual std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) = 0;
  virtual void release(std::byte* start, size_t bytes, std::span<const ByteRange> mapped) = 0;

  virtual void fill(std::byte* to, uint8_t value, size_t bytes) = 0;
  virtual void write(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to, const std::byte* from) = 0;

  bool in_caller = false;  // the worker is the user's own process
  RunSettings settings;
  Remarks remarks;  // of this run
};

// Defined by the one implementation that a worker links.
Device& linked_device();

// Set when a worker starts.
void set_current_device(Device& device);
Device& current_device();

}  // namespace fusecheck
