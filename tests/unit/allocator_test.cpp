// The guarded allocator's bands, on a device that like a GPU checks no bounds itself.
#include "harness/devices/guarded_allocator.h"

#include <cstring>
#include <list>

#include "tests/unit/support.h"

namespace fusecheck {
namespace {

class HostMemory : public Memory {
 public:
  bool checks_bounds() const override { return false; }
  size_t granule() const override { return 1 << 16; }
  std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) override {
    std::byte* base = memory_.emplace_back(bytes).data();
    last_mapped = {base + mapped[0].begin, base + mapped[0].end};
    return base;
  }
  void release(std::byte* /*start*/, size_t /*bytes*/,
               std::span<const ByteRange> /*mapped*/) override {}
  void fill(std::byte* to, uint8_t value, size_t bytes) override {
    ++fills;
    std::memset(to, value, bytes);
  }
  void write(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
  }
  void read(std::span<std::byte> to, const std::byte* from) override {
    std::copy_n(from, to.size(), to.begin());
  }

  std::span<std::byte> last_mapped;
  int fills = 0;

 private:
  std::list<std::vector<std::byte>> memory_;
};

TEST(GuardedAllocator, SeesAWriteOnEitherSideEvenAfterAFree) {
  HostMemory memory;
  GuardedAllocator allocator(memory);
  for (const int at : {10, -1, 4000}) {
    allocator.begin_run(Placement::banded, {.fresh = 1, .bands = 2});
    std::byte* start = allocator.allocate(10, "x");
    EXPECT_EQ(start[9], std::byte{1});
    EXPECT_EQ(start[at], std::byte{2});
    start[9] = std::byte{0};
    EXPECT_FALSE(allocator.find_damage());
    start[at] = std::byte{0};
    allocator.free(start);
    EXPECT_HAS(allocator.find_damage().value_or(""), "at byte " + std::to_string(at) + " of x");
  }
}

TEST(GuardedAllocator, PlacesAnAllocationAgainstUnmappedMemory) {
  HostMemory memory;
  GuardedAllocator allocator(memory);
  allocator.begin_run(Placement::flush_end, {});
  const std::byte* late = allocator.allocate(512);
  EXPECT_EQ(late + 512, memory.last_mapped.data() + memory.last_mapped.size());
  allocator.begin_run(Placement::flush_start, {});
  const std::byte* early = allocator.allocate(512);
  EXPECT_EQ(early, memory.last_mapped.data());
  EXPECT_FALSE(allocator.find_damage());
}

TEST(GuardedAllocator, PoisonsAheadOnlyWhatTheDeviceHasFinishedWith) {
  HostMemory memory;
  GuardedAllocator allocator(memory);
  const auto run = [&](Poison poison, bool batches) {
    allocator.begin_run(Placement::banded, poison, batches);
    memory.fills = 0;
    std::byte* start = allocator.allocate(10);
    EXPECT_EQ(start[0], std::byte{poison.fresh});
    EXPECT_EQ(start[10], std::byte{poison.bands});
    start[0] = std::byte{0};
    allocator.free(start);
    return start;
  };
  const std::byte* first = run({}, true);
  EXPECT_NE(run({}, true), first);  // its fill may still be under way
  EXPECT_EQ(run({}, true), first);
  EXPECT_EQ(memory.fills, 0);
  run({.fresh = 1, .bands = 2}, true);
  run({}, false);
  EXPECT_EQ(memory.fills, 1);
}

TEST(GuardedAllocator, RefusesWhatIsTooLarge) {
  HostMemory memory;
  GuardedAllocator allocator(memory);
  EXPECT_EQ(allocator.allocate(size_t{3} << 30U), nullptr);
  EXPECT_TRUE(allocator.exhausted());
}

}  // namespace
}  // namespace fusecheck
