// What the harness needs of a GPU, real or emulated. Each worker program links one implementation.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "harness/emulator/checkers/suspects.h"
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
  emulator::Experiment experiment;
  bool on_default_stream = false;
};

struct DeviceFault {
  std::optional<Kind> kind;  // nothing for what the emulator does not support
  std::string message;
  std::string source;
};

// What was noticed about the kernel while it ran.
struct Remarks {
  TensorCores tensor_cores;
  std::vector<std::string> configurations;  // that its autotuners were made to choose
  // From the emulator's checkers.
  std::vector<emulator::Suspect> suspects;
  size_t forward_suspects = 0;  // how many of them are forward's
  std::string split_barrier;
  std::optional<std::string> unordered;  // work in the last call that ignored the current stream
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
  // Before each case. A `detailed` trace has all that the device can tell.
  virtual void begin_case(bool /*detailed*/, bool /*new_target*/) {}
  // From now on, traces have the launches even if that takes a profiler.
  virtual void watch_launches() {}
  // As Request::mutant.
  virtual void plant(std::optional<uint64_t> /*mutant*/) {}
  // Before each run, once `settings` is set.
  virtual void configure() {}
  // Before forward, and before each backward.
  virtual void begin_call(bool /*backward*/) {}
  // Poisons these bytes, and has the current stream put them back some milliseconds later. Work on
  // another stream then sees the poison. Only a device that does not check each access needs this.
  virtual void hold_back(std::span<const std::span<std::byte>> /*ranges*/) {}
  // Records the current stream's work as a graph. The latter two return what went wrong, if
  // anything.
  virtual void begin_capture() {}
  virtual std::string end_capture() { return ""; }
  virtual std::string replay_capture() { return ""; }
  // Waits for all work, and reports the first thing that went wrong since the last call.
  virtual std::optional<DeviceFault> synchronize() = 0;
  // False after an error from which this process cannot recover.
  virtual bool usable() const { return true; }
  // After a case: whether memory that the kernel keeps between calls holds what no real call
  // leaves.
  virtual bool spoiled() const { return false; }
  virtual void* stream() = 0;
  // Since the last call.
  virtual Emulated take_emulated() { return {}; }
  virtual Trace take_trace() { return {}; }

  // Whether every access is checked against `declare`d ranges. If not, allocations need bands.
  virtual bool checks_bounds() const = 0;
  virtual void declare(std::byte* /*start*/, size_t /*bytes*/, const std::string& /*name*/) {}
  virtual void forget(std::byte* /*start*/) {}
  virtual void declare_argument(std::byte* /*start*/, bool /*read_only*/) {}
  // The source line that first wrote to a read-only argument, if it is known.
  virtual std::string writer_of(const std::byte* /*start*/) { return ""; }

  // Address space with memory behind the `mapped` ranges, which are multiples of the granule.
  // Returns null when there is not enough.
  virtual size_t granule() const = 0;
  virtual std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) = 0;
  virtual void release(std::byte* start, size_t bytes, std::span<const ByteRange> mapped) = 0;

  virtual void fill(std::byte* to, uint8_t value, size_t bytes) = 0;
  virtual void write(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to, const std::byte* from) = 0;
  // These ranges, one after another. The result lasts until the next call.
  virtual std::span<const std::byte> read_all(std::span<const std::span<const std::byte>> ranges);

  bool in_caller = false;  // the worker is the user's own process
  RunSettings settings;
  Remarks remarks;                 // of this run
  std::vector<uint64_t> compiled;  // for the trace of this case

 private:
  std::vector<std::byte> gathered_;
};

// Defined by the one implementation that a worker links.
Device& linked_device();

// Set when a worker starts.
void set_current_device(Device& device);
Device& current_device();

}  // namespace fusecheck
