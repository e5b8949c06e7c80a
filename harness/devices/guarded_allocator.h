// Serves a case's arguments and the kernel's own allocations. Each gets address space of its own,
// with poison around it and unmapped pages beyond that.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "harness/cases/case.h"
#include "harness/devices/memory.h"

namespace fusecheck {

class GuardedAllocator {
 public:
  explicit GuardedAllocator(Memory& memory) : memory_(memory) {}

  // Recycles what the last run freed. The device must be idle. With `batches`, as in Memory, that
  // memory is poisoned now, so that the allocations of later runs need no fills.
  void begin_run(Placement placement, Poison poison, bool batches = false);

  // Filled with the fresh poison. Returns null, and sets `exhausted`, above the limit.
  std::byte* allocate(size_t bytes, const std::string& name = "a tensor that the kernel allocated");
  // Only the pages of `used` have memory behind them.
  std::byte* allocate_sparse(size_t bytes, const std::string& name,
                             std::span<const ByteRange> used);
  void free(void* start);

  // Describes a write just outside one of this run's allocations, if there was one.
  std::optional<std::string> find_damage();
  // Has the next `find_damage` look at memory as the current stream leaves it, which saves a wait.
  // The device must be synchronized in between.
  void fetch_ahead();
  // Reads device memory. What `find_damage` has fetched needs no second trip to the device.
  void read(std::span<std::byte> to, const std::byte* from);
  bool exhausted() const { return exhausted_; }

  // Of dense allocations, in bytes.
  struct Usage {
    size_t now = 0;
    size_t peak = 0;
  };
  Usage usage();
  void reset_peak();

  // The bytes of the largest allocation since the last call.
  size_t take_largest() { return std::exchange(largest_, 0); }
  // For the rest of this run, allocations may pass 2 GiB.
  void allow_large() { large_ = true; }
  // For the rest of this run, freed memory stays mapped and is not used again, as a graph needs.
  void keep_freed() { keeps_freed_ = true; }
  // Poisons what an earlier run allocated and this one has freed. A write there is then damage.
  void poison_freed();

 private:
  struct Region {
    std::byte* base = nullptr;
    size_t reserved = 0;
    std::vector<ByteRange> mapped;
    std::optional<uint8_t> holds;  // in every byte
  };
  struct Block {
    Region region;  // none under compute-sanitizer
    std::byte* start = nullptr;
    size_t bytes = 0;
    std::string name;
    bool banded = false;   // its bands hold this run's poison
    bool earlier = false;  // an earlier run allocated it
    bool sparse = false;
    bool dead = false;  // all of it holds the bands' poison
  };

  std::byte* add_block(Block block);
  void recycle_freed(bool refills = false);
  void inspect(const Block& block);
  void fetch_small_blocks();
  static std::span<const std::byte> with_bands(const Block& block);

  Memory& memory_;
  std::mutex mutex_;
  Placement placement_ = Placement::banded;
  Poison poison_;
  std::map<const void*, Block> live_;
  std::vector<Block> freed_;  // the kernel may still be using these
  size_t freed_bytes_ = 0;
  size_t largest_ = 0;
  Usage usage_;
  std::multimap<size_t, Region> spare_;  // by capacity
  std::vector<Region> refilling_;        // their fills may not be done before the next run
  std::optional<std::string> damage_;
  std::map<const std::byte*, std::span<const std::byte>> fetched_;  // by device address
  bool batches_ = false;
  bool fetched_ahead_ = false;
  bool exhausted_ = false;
  bool large_ = false;
  bool keeps_freed_ = false;
};

}  // namespace fusecheck
