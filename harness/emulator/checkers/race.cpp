// Finds conflicting accesses that nothing orders. Where it cannot tell, it takes them as ordered:
// any collective orders a whole warp, any barrier a whole block, and a release pairs with every
// acquire.
#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

// Of the accesses that race at one pair of instructions, so that harmless ones crowd out no others.
constexpr int kMaxForOnePair = 24;
constexpr size_t kMaxSuspects = 2048;

std::array<std::byte, 4> bytes_at(uint64_t address, uint32_t count) {
  std::array<std::byte, 4> bytes{};
  std::memcpy(bytes.data(), std::bit_cast<const void*>(address), count);
  return bytes;
}

Reversal reversal_of(const Visit& visit, uint64_t address, uint32_t bytes,
                     std::array<std::byte, 4> value) {
  return {visit.time,
          visit.pc(),
          static_cast<uint8_t>(visit.thread % kWarpSize),
          static_cast<uint8_t>(address % 16),
          static_cast<uint8_t>(bytes),
          value};
}

std::string describe_race(const Grid& grid, const Range* range, Visit subject, bool writes,
                          Visit other) {
  return describe_thread(grid, subject.thread) + (writes ? " writes " : " reads ") +
         describe_memory(range) + " while " + describe_thread(grid, other.thread) +
         " writes it, with nothing to order them";
}

std::string source_of(const Program& program, Visit visit) {
  return describe_location(program, program.code[visit.pc()].location);
}

}  // namespace

bool Sanitizer::races(const Warp& warp, const Visit& earlier, const Visit& visit) const {
  const Block& block = *warp.block;
  if (!collects_ || earlier.time <= std::max(launched_, place_.born) ||
      earlier.thread == visit.thread || (earlier.code & visit.code & Visit::kStrong) != 0) {
    return false;
  }
  const auto threads = static_cast<uint32_t>(block.warps.size()) * kWarpSize;
  if (earlier.thread - block.first_thread < threads && earlier.time <= block.ordered) return false;
  if (earlier.thread / kWarpSize == visit.thread / kWarpSize && earlier.time <= warp.ordered)
    return false;
  if (block.acquired < earlier.time) return true;
  const auto release = released_.find(earlier.thread - earlier.thread % threads);
  return release == released_.end() || release->second < earlier.time;
}

void Sanitizer::check_read(const Touch& touch) {
  const Cell& cell = touch.cell;
  if (!races(touch.warp, cell.write, touch.visit)) return;
  if (std::memcmp(cell.overwritten.data(), std::bit_cast<const void*>(touch.address),
                  touch.bytes) == 0)
    return;
  add_race(touch.warp, touch.place.range, touch.visit, false, cell.write,
           reversal_of(touch.visit, touch.address, touch.bytes, cell.overwritten));
}

void Sanitizer::check_write(const Touch& touch) {
  const auto& [warp, place, cell, address, bytes, visit] = touch;
  const auto defer = [&](const Visit& other, bool writes) {
    pending_.push_back({&touch.warp, touch.place.range, touch.address, touch.bytes, touch.visit,
                        other, writes, bytes_at(touch.address, touch.bytes)});
  };
  if (races(warp, cell.write, visit)) defer(cell.write, true);
  for (const Visit& read : cell.reads) {
    if (!races(warp, read, visit)) continue;
    if ((read.code & Visit::kWrote) != 0) {
      defer(read, true);
      continue;
    }
    // Triton counts on a warp's loads being done before its later stores, as they are.
    if (place.range != nullptr && read.thread / kWarpSize == visit.thread / kWarpSize) continue;
    const Program& program = warp.block->grid->program;
    const auto early =
        place.fresh && cell.write.time <= place.born
            ? std::ranges::find(suspects, SiteKey{program.name, read.pc()}, &Suspect::site)
            : suspects.end();
    if (early == suspects.end()) {
      defer(read, false);
    } else if (early->kind != Suspicion::race) {  // what seemed unwritten was only read too early
      early->kind = Suspicion::race;
      early->message =
          program.name + ": " + describe_race(*warp.block->grid, place.range, read, false, visit);
      early->other_source = source_of(program, visit);
    }
  }
}

void Sanitizer::settle_writes() {
  for (const PendingWrite& pending : pending_) {
    const std::array<std::byte, 4> after = bytes_at(pending.address, pending.bytes);
    if (after == pending.before && pending.other.time != pending.write.time) continue;
    if (pending.other_writes) {
      add_race(*pending.warp, pending.range, pending.write, true, pending.other,
               reversal_of(pending.write, pending.address, 0, {}));
    } else {
      add_race(*pending.warp, pending.range, pending.other, false, pending.write,
               reversal_of(pending.other, pending.address, pending.bytes, after));
    }
  }
  pending_.clear();
}

void Sanitizer::add_race(const Warp& warp, const Range* range, Visit subject, bool subject_writes,
                         Visit other, Reversal reversal) {
  auto known = races_.find(subject.time);
  if (known == races_.end()) {
    if (suspects.size() >= kMaxSuspects ||
        ++race_counts_[{subject.pc(), other.pc()}] > kMaxForOnePair)
      return;
    const Grid& grid = *warp.block->grid;
    known = races_.emplace(subject.time, suspects.size()).first;
    suspects.push_back(
        {Suspicion::race,
         grid.program.name + ": " + describe_race(grid, range, subject, subject_writes, other),
         source_of(grid.program, subject), source_of(grid.program, other)});
  }
  suspects[known->second].reversals.push_back(reversal);
}

// Until it is waited for, a copy is unordered even with its own thread.
void Sanitizer::complete_copy(Warp& warp, const Access& access, uint32_t pc, uint32_t issued) {
  settle_writes();
  ++now;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t first = access.addresses[lane];
    Shadow::Chunk* chunk = shadow_.chunk(first, 2);
    if (chunk == nullptr) return;
    const uint32_t step = 1U << chunk->shift;
    for (uint64_t address = first; address < first + access.bytes; address += step) {
      Cell& cell = *chunk->at(address);
      if (cell.write.time != issued || cell.write.pc() != pc) continue;
      if (collects_ && cell.reads[0].time > issued) {
        add_race(warp, nullptr, cell.reads[0], false, cell.write,
                 reversal_of(cell.reads[0], address, step, cell.overwritten));
      }
      cell.write.time = now;
    }
  });
}

void Sanitizer::reverse(const Warp& warp, Access& access) {
  const auto [first, end] = experiment_.reversals.equal_range(now);
  for (auto entry = first; entry != end; ++entry) {
    const Reversal& reversal = entry->second;
    const uint32_t offset = reversal.address % access.alignment;
    if (reversal.pc != warp.pc || !has_lane(warp.active, reversal.lane) ||
        offset + reversal.bytes > access.bytes)
      continue;
    redirect(access, reversal.lane);
    std::copy_n(reversal.value.begin(), reversal.bytes, stand_ins_[reversal.lane].begin() + offset);
  }
}

}  // namespace fusecheck::emulator
