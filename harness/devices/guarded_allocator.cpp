#include "harness/devices/guarded_allocator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "harness/common/bytes.h"

namespace fusecheck {
namespace {

constexpr size_t kAlignment = 256;            // what cudaMalloc promises
constexpr size_t kBand = 4096;                // checked for writes on each side
constexpr size_t kMargin = size_t{2} << 20U;  // unmapped on each side
// Twice as far as an offset of 32 bits wraps, so that no other allocation is nearer to where it
// lands.
constexpr size_t kWrapMargin = size_t{32} << 30U;
constexpr size_t kMaxBytes = size_t{2} << 30U;
constexpr size_t kMaxLargeBytes = size_t{40} << 30U;
constexpr size_t kMaxSpareBytes = size_t{4} << 20U;
constexpr size_t kMaxSpareGranules = 16;
constexpr size_t kMaxFreedBytes = size_t{256} << 20U;
constexpr size_t kMaxFreedBlocks = 4096;  // Linux gives a process 65,530 mappings
constexpr size_t kMaxFetchedBlock = size_t{64} << 10U;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

void GuardedAllocator::begin_run(Placement placement, Poison poison, bool batches) {
  const std::scoped_lock lock(mutex_);
  memory_.set_batching(batches_ = batches);
  // In front, since the first of a capacity is taken.
  for (Region& region : std::exchange(refilling_, {})) {
    const size_t capacity = region.reserved - 2 * kMargin;
    spare_.emplace_hint(spare_.lower_bound(capacity), capacity, std::move(region));
  }
  recycle_freed(batches && !memory_.checks_bounds());
  for (auto& [start, block] : live_) {
    block.banded = false;
    block.earlier = true;
  }
  large_ = keeps_freed_ = false;
  placement_ = placement;
  poison_ = poison;
  damage_.reset();
  fetched_.clear();
  fetched_ahead_ = exhausted_ = false;
}

std::byte* GuardedAllocator::add_block(Block block) {
  memory_.declare(block.start, block.bytes, block.name);
  usage_.now += block.sparse ? 0 : block.bytes;
  usage_.peak = std::max(usage_.peak, usage_.now);
  const std::byte* start = block.start;
  return live_.emplace(start, std::move(block)).first->second.start;
}

std::byte* GuardedAllocator::allocate(size_t bytes, const std::string& name) {
  if (bytes == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  largest_ = std::max(largest_, bytes);
  if (memory_.is_sanitized()) {
    std::byte* start = memory_.allocate_exactly(bytes);
    exhausted_ = exhausted_ || start == nullptr;
    return start == nullptr ? nullptr : add_block({{}, start, bytes, name});
  }
  const bool banded = !memory_.checks_bounds();
  const size_t limit = large_ ? kMaxLargeBytes : kMaxBytes;
  const size_t padded = round_up(std::min(bytes, limit), kAlignment);
  size_t capacity = round_up(padded + (banded ? 2 * kBand : 0), memory_.granule());
  if (capacity <= kMaxSpareBytes) capacity = std::bit_ceil(capacity);
  const bool may_wrap = large_ && capacity > kMaxSpareBytes;
  // The emulator's dry runs touch few pages, and the others cost nothing.
  const bool stays_untouched = may_wrap && !banded;
  const size_t before = may_wrap ? kWrapMargin : kMargin;
  Region region{nullptr, before + capacity + kMargin, {{before, before + capacity}}};
  if (const auto spare = spare_.lower_bound(capacity);
      spare != spare_.end() && spare->first == capacity) {
    region = std::move(spare_.extract(spare).mapped());
  } else if (bytes <= limit) {
    region.base = memory_.reserve(region.reserved, region.mapped);
  }
  if (region.base == nullptr) {
    exhausted_ = true;
    return nullptr;
  }
  std::byte* start = region.base + before;
  if (banded) {
    if (std::exchange(region.holds, {}) != poison_.bands || !batches_)
      memory_.fill(start, poison_.bands, capacity);
    if (placement_ == Placement::flush_end) start += capacity - padded;
    if (placement_ == Placement::banded) start += round_up((capacity - padded) / 2, kAlignment);
  }
  if (banded ? poison_.fresh != poison_.bands : !stays_untouched)
    memory_.fill(start, poison_.fresh, bytes);
  return add_block({std::move(region), start, bytes, name, banded});
}

std::byte* GuardedAllocator::allocate_sparse(size_t bytes, const std::string& name,
                                             std::span<const ByteRange> used) {
  const std::scoped_lock lock(mutex_);
  const size_t granule = memory_.granule();
  Region region{nullptr, round_up(bytes, granule) + 2 * kMargin, {}};
  for (const ByteRange& range : used) {
    const size_t begin = kMargin + range.begin / granule * granule;
    if (region.mapped.empty() || region.mapped.back().end < begin) region.mapped.push_back({begin});
    region.mapped.back().end = kMargin + round_up(range.end, granule);
  }
  region.base = memory_.reserve(region.reserved, region.mapped);
  if (region.base == nullptr) {
    exhausted_ = true;
    return nullptr;
  }
  for (const ByteRange& range : region.mapped) {
    memory_.fill(region.base + range.begin, poison_.gaps, range.end - range.begin);
  }
  std::byte* start = region.base + kMargin;
  return add_block(
      {.region = std::move(region), .start = start, .bytes = bytes, .name = name, .sparse = true});
}

void GuardedAllocator::free(void* start) {
  const std::scoped_lock lock(mutex_);
  auto entry = live_.extract(start);
  if (!entry) return;
  Block& block = entry.mapped();
  memory_.forget(block.start);
  usage_.now -= block.sparse ? 0 : block.bytes;
  for (const ByteRange& range : block.region.mapped) freed_bytes_ += range.end - range.begin;
  freed_.push_back(std::move(block));
  if ((freed_bytes_ < kMaxFreedBytes && freed_.size() < kMaxFreedBlocks) || keeps_freed_) return;
  // Reading the bands also waits for the stream.
  fetched_.clear();
  for (const Block& freed : freed_) inspect(freed);
  recycle_freed();
}

GuardedAllocator::Usage GuardedAllocator::usage() {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void GuardedAllocator::reset_peak() {
  const std::scoped_lock lock(mutex_);
  usage_.peak = usage_.now;
}

void GuardedAllocator::poison_freed() {
  const std::scoped_lock lock(mutex_);
  for (Block& block : freed_) {
    block.dead = block.earlier && block.bytes <= kMaxSpareBytes;
    if (block.dead) memory_.fill(block.start, poison_.bands, block.bytes);
  }
}

void GuardedAllocator::recycle_freed(bool refills) {
  for (Block& block : freed_) {
    Region& region = block.region;
    const size_t capacity = region.reserved - 2 * kMargin;
    if (region.base == nullptr) {
      memory_.free_exactly(block.start);
    } else if (capacity > std::min(kMaxSpareBytes, kMaxSpareGranules * memory_.granule())) {
      memory_.release(region.base, region.reserved, region.mapped);
    } else if (refills) {
      region.holds = Poison{}.bands;
      memory_.fill(region.base + kMargin, *region.holds, capacity);
      refilling_.push_back(std::move(region));
    } else {
      spare_.emplace(capacity, std::move(region));
    }
  }
  freed_.clear();
  freed_bytes_ = 0;
}

std::span<const std::byte> GuardedAllocator::with_bands(const Block& block) {
  const ByteRange& mapped = block.region.mapped[0];
  return {std::max(block.start - kBand, block.region.base + mapped.begin),
          std::min(block.start + block.bytes + kBand, block.region.base + mapped.end)};
}

void GuardedAllocator::fetch_small_blocks() {
  std::vector<std::span<const std::byte>> ranges;
  const auto add = [&](const Block& block) {
    if (block.banded && block.bytes <= kMaxFetchedBlock) ranges.push_back(with_bands(block));
  };
  for (const auto& [start, block] : live_) add(block);
  for (const Block& block : freed_) add(block);
  fetched_.clear();
  const std::vector<std::span<const std::byte>> places = memory_.queue_reads(ranges);
  for (size_t i = 0; i < places.size(); ++i) fetched_[ranges[i].data()] = places[i];
}

void GuardedAllocator::fetch_ahead() {
  const std::scoped_lock lock(mutex_);
  fetch_small_blocks();
  fetched_ahead_ = true;
}

void GuardedAllocator::read(std::span<std::byte> to, const std::byte* from) {
  if (const auto next = fetched_.upper_bound(from); next != fetched_.begin()) {
    const auto& [start, bytes] = *std::prev(next);
    if (from - start + to.size() <= bytes.size()) {
      std::copy_n(bytes.data() + (from - start), to.size(), to.data());
      return;
    }
  }
  memory_.read(to, from);
}

void GuardedAllocator::inspect(const Block& block) {
  if (block.dead && !damage_) {
    std::vector<std::byte> bytes(block.bytes);
    read(bytes, block.start);
    if (std::cmp_not_equal(std::ranges::count(bytes, std::byte{poison_.bands}), bytes.size()))
      damage_ = "a write to memory that a later call has freed";
  }
  if (!block.banded || damage_) return;
  const std::span<const std::byte> whole = with_bands(block);
  const size_t before = block.start - whole.data();
  const size_t after = whole.size() - before - block.bytes;
  std::array<std::byte, kBand> seen;
  const std::byte intact{poison_.bands};
  for (const auto& [from, bytes] :
       {std::pair(block.start + block.bytes, after), {block.start - before, before}}) {
    if (bytes == 0) continue;
    const std::span band = std::span(seen).first(bytes);
    std::ranges::fill(band, intact);  // after a sticky error, nothing is read
    read(band, from);
    if (band[0] == intact && are_all_equal(band)) continue;
    const auto changed = std::ranges::find_if(band, [&](std::byte is) { return is != intact; });
    damage_ = "a write at byte " + std::to_string(from - block.start + (changed - band.begin())) +
              " of " + block.name + ", which has " + std::to_string(block.bytes) + " bytes";
    return;
  }
}

std::optional<std::string> GuardedAllocator::find_damage() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(fetched_ahead_, false)) {
    fetch_small_blocks();
    memory_.await_reads();
  }
  for (const auto& [start, block] : live_) inspect(block);
  for (Block& block : freed_) {
    inspect(block);
    block.banded = false;
  }
  return damage_;
}

}  // namespace fusecheck
