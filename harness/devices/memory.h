// The memory of a GPU, real or emulated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fusecheck {

// Bytes that fill the memory nobody should read. Both defaults are NaN in every floating dtype, and
// kOtherPoison is a large number, for code that drops NaNs as fmax does.
struct Poison {
  uint8_t gaps = 0xff;   // an argument's storage, outside its view
  uint8_t fresh = 0xff;  // new allocations, `out` arguments and shared memory
  uint8_t bands = 0xff;  // around each allocation
};
constexpr uint8_t kOtherPoison = 0x7b;

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;
};

class Memory {
 public:
  virtual ~Memory() = default;

  // Whether every access is checked against `declare`d ranges. If not, allocations need bands.
  virtual bool checks_bounds() const = 0;
  virtual void declare(std::byte* /*start*/, size_t /*bytes*/, const std::string& /*name*/) {}
  virtual void forget(std::byte* /*start*/) {}
  virtual void declare_argument(std::byte* /*start*/, bool /*read_only*/) {}
  // The source line that first wrote to a read-only argument, if it is known.
  virtual std::string writer_of(const std::byte* /*start*/) { return ""; }

  // Whether compute-sanitizer checks the accesses. It knows only what `allocate_exactly` has made,
  // and takes poison for data.
  virtual bool is_sanitized() const { return false; }
  virtual std::byte* allocate_exactly(size_t /*bytes*/) { return nullptr; }
  virtual void free_exactly(std::byte* /*start*/) {}

  // Address space with memory behind the `mapped` ranges, which are multiples of the granule.
  // Returns null when there is not enough.
  virtual size_t granule() const = 0;
  virtual std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) = 0;
  virtual void release(std::byte* start, size_t bytes, std::span<const ByteRange> mapped) = 0;

  virtual void fill(std::byte* to, uint8_t value, size_t bytes) = 0;
  virtual void write(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to, const std::byte* from) = 0;
  // Queues copies of the first few of these ranges behind the current stream's work, and returns
  // where they will arrive. The places last until the next call.
  virtual std::vector<std::span<const std::byte>> queue_reads(
      std::span<const std::span<const std::byte>> /*ranges*/) {
    return {};
  }
  virtual void await_reads() {}

  // For a run with many small transfers. Its queued reads go as one, and so do its fills and writes
  // until `send_batch`. The device must be idle.
  virtual void set_batching(bool /*batches*/) {}
  virtual void send_batch() {}
};

}  // namespace fusecheck
