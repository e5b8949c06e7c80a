#include "harness/emulator/checkers/bounds.h"

#include <limits>
#include <utility>

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

// Where one state space lives for a warp.
struct Region {
  const AddressMap* map;
  uint64_t window = 0;       // subtracted from an address
  uint64_t host = 0;         // then added
  uint64_t lane_stride = 0;  // each lane has a local memory of its own
};

Region region_of(Warp& warp, Space space, uint64_t address) {
  uint64_t window = 0;
  if (space == Space::generic) {
    for (const Space candidate : {Space::shared, Space::local, Space::param}) {
      if (address - window_of(candidate) < kWindowBytes) space = candidate;
    }
    window = window_of(space);
  }
  const Grid& grid = *warp.block->grid;
  const auto host = [](const auto& bytes) { return reinterpret_cast<uint64_t>(bytes.data()); };
  switch (space) {
    case Space::shared:
    case Space::cluster: {
      const std::vector<Block>& blocks = warp.block->cluster->blocks;
      const uint64_t rank = (address - window) / kRankBytes;
      if (rank >= blocks.size()) return {&grid.shared, window, host(warp.block->shared)};
      const bool own = space == Space::shared && window == 0;
      return {&grid.shared, window + rank * kRankBytes,
              host((own ? *warp.block : blocks[rank]).shared)};
    }
    case Space::param: return {&grid.program.parameters, window, host(grid.parameters)};
    case Space::local:
      return {&grid.program.local, window, host(warp.local), grid.program.local.end()};
    default: return {&grid.global, address >> 48U == 0 ? address & kDeviceBit : 0};
  }
}

// A GPU maps memory in pieces of 2 MiB, so an access this near mostly does no more than miss.
constexpr uint64_t kNearBytes = uint64_t{1} << 20U;
constexpr uint64_t kFarBytes = uint64_t{1} << 28U;

// Null if none is within 64 GiB.
const Range* nearest_range(const AddressMap& map, uint64_t address) {
  const Range* nearest = nullptr;
  uint64_t best = uint64_t{1} << 36U;
  for (const Range& range : map.ranges()) {
    const uint64_t distance =
        address < range.begin ? range.begin - address : address - std::min(address, range.end);
    if (distance >= best) continue;
    best = distance;
    nearest = &range;
  }
  return nearest;
}

std::string describe_place(const AddressMap& map, const Range* nearest, uint64_t address) {
  // An overrun of a live allocation may land where an older, larger one was.
  for (const Range& range : map.freed()) {
    if (address >= range.begin && address < range.end &&
        (nearest == nullptr || nearest->end <= range.begin || nearest->begin >= range.end))
      return "of " + range.name + ", which has been freed";
  }
  if (nearest == nullptr) return address < 4096 ? "at a null pointer" : "far from any allocation";
  return "at byte " + std::to_string(static_cast<int64_t>(address - nearest->begin)) + " of " +
         nearest->name + ", which has " + std::to_string(nearest->end - nearest->begin) + " bytes";
}

void translate_lane(Warp& warp, Access& access, uint32_t lane) {
  const Region region = region_of(warp, access.space, access.addresses[lane]);
  const uint64_t address = access.addresses[lane] - region.window;
  // Compilers make a narrow atomic from a load and a compare-and-swap of the word around it, which
  // may reach past the last element and puts those bytes back as they were.
  const bool widened = warp.block->grid->program.swaps_words && access.bytes == 4 &&
                       address % 4 == 0 && (access.atomic || !access.writes);
  const bool inside = region.map->holds(address, address, widened ? 1 : access.bytes);
  if (!inside || address % access.alignment != 0) {
    const Range* nearest = nearest_range(*region.map, address);
    Grid& grid = *warp.block->grid;
    const bool goes_on =
        grid.sanitizer.forgives && !inside && region.map == &grid.global && nearest != nullptr &&
        address - nearest->begin + kNearBytes < nearest->end - nearest->begin + 2 * kNearBytes;
    if (goes_on) {
      alignas(kCacheLine) thread_local std::array<std::byte, 128> nowhere;
      nowhere = {};
      if (grid.sanitizer.stray)
        return void(access.addresses[lane] = std::bit_cast<uint64_t>(&nowhere));
    }
    Fault fault(inside ? FaultKind::misaligned : FaultKind::bounds,
                describe_thread(warp, access, lane) + (access.writes ? " writes " : " reads ") +
                    std::to_string(access.bytes) + " bytes " +
                    describe_place(*region.map, nearest, address));
    if (!inside) fault.writes = access.writes;
    fault.address = access.addresses[lane];
    fault.far = nearest != nullptr && address + kFarBytes < nearest->begin;
    if (!goes_on) throw fault;
    fault.source = source_of(grid.program, warp.pc);
    grid.sanitizer.stray = fault;
    return translate_lane(warp, access, lane);
  }
  access.addresses[lane] = address + region.host + lane * region.lane_stride;
}

[[gnu::noinline]] void translate_lanes(Warp& warp, Access& access) {
  for_each_lane(access.lanes, [&](uint32_t lane) { translate_lane(warp, access, lane); });
}

// The span of a warp's addresses.
struct Spread {
  uint64_t lowest = 0;
  uint64_t highest = 0;
  uint64_t bits = 0;  // that any of them has
  Mask follows = 0;
};

Spread spread_of(const Access& access, Mask active) {
  const uint32_t first_lane = std::countr_zero(active);
  const uint64_t first = access.addresses[first_lane];
  const uint64_t origin = first - uint64_t{first_lane} * access.bytes;
  uint64_t strays = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t keep = 0 - static_cast<uint64_t>(has_lane(active, lane));
    strays |=
        (access.addresses[lane] ^ (origin + static_cast<uint64_t>(lane * access.bytes))) & keep;
  }
  if (strays == 0) {
    const uint64_t last = access.addresses[std::bit_width(active) - 1];
    if (first <= last) return {first, last, first | (first == last ? 0 : access.bytes), kAllLanes};
  }
  auto lowest = std::numeric_limits<int64_t>::max();
  int64_t highest = 0;
  uint64_t bits = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t keep = 0 - static_cast<uint64_t>(has_lane(active, lane));
    const uint64_t address = (access.addresses[lane] & keep) | (first & ~keep);
    lowest = std::min(lowest, static_cast<int64_t>(address));
    highest = std::max(highest, static_cast<int64_t>(address));
    bits |= address;
  }
  return {static_cast<uint64_t>(lowest), static_cast<uint64_t>(highest), bits};
}

Mask following_lanes(const Access& access) {
  Mask follows = 0;
  for (uint32_t lane = 1; lane < kWarpSize; ++lane)
    follows |=
        access.addresses[lane] - access.addresses[lane - 1] == access.bytes ? kLaneBits[lane] : 0;
  return follows;
}

// An instruction mostly stays with one allocation.
const Range* holder_of(Warp& warp, const AddressMap& map, Run span, uint32_t bytes) {
  Grid& grid = *warp.block->grid;
  if (&map != &grid.global) return map.holder(span.begin, span.end, bytes);
  const Range*& last = grid.last_ranges[warp.pc % grid.last_ranges.size()];
  if (last == nullptr || !last->holds(span.begin, span.end, bytes))
    last = map.holder(span.begin, span.end, bytes);
  return last;
}

struct Translate {
  void operator()(Warp& warp, Access& access) const {
    // Lanes nearly always stay in one allocation, which one look-up for the warp confirms.
    // With a constant, the masks drop out.
    const auto [lowest, highest, bits, follows] =
        access.lanes == kAllLanes ? spread_of(access, kAllLanes) : spread_of(access, access.lanes);
    const Region region =
        region_of(warp, access.space, access.addresses[std::countr_zero(access.lanes)]);
    const Range* holder = holder_of(
        warp, *region.map, {lowest - region.window, highest - region.window}, access.bytes);
    if (std::cmp_less(static_cast<int64_t>(lowest), region.window) ||
        (bits & (access.alignment - 1)) != 0 || region.lane_stride != 0 || holder == nullptr) {
      return translate_lanes(warp, access);
    }
    access.follows = follows != 0 || lowest == highest ? follows : following_lanes(access);
    for (uint64_t& address : access.addresses) address += region.host - region.window;
    access.lowest = lowest + region.host - region.window;
    access.highest = highest + region.host - region.window;
    if (region.map == &warp.block->grid->global) access.allocation = holder;
  }
};

}  // namespace

void translate(Warp& warp, Access& access) {
  static const auto best = vectorised<Translate, Warp&, Access&>();
  best(warp, access);
}

}  // namespace fusecheck::emulator
