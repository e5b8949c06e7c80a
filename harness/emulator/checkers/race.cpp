// Finds conflicting accesses that nothing orders.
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

}  // namespace

std::string Sanitizer::describe_race(const Range* range, Visit subject, bool writes, Visit other,
                                     Gap gap) const {
  const std::string access =
      launches.describe(subject) + (writes ? " writes " : " reads ") + describe_memory(range);
  const std::string writer = launches.describe(other);
  switch (gap) {
    case Gap::proxy:
      return access + " that " + writer + " has written, with no fence.proxy.async between them";
    case Gap::unacquired:
      return access + " while " + writer + " writes it, with a release but no acquire between them";
    case Gap::noncoherent:
      return access + " through the read-only cache, though " + writer + " has written it";
    case Gap::dependency:
      return access + " while " + writer + " writes it, with no griddepcontrol.wait between them";
    default: return access + " while " + writer + " writes it, with nothing to order them";
  }
}

// The lanes of a warp count as keeping step here, as code with volatile tails assumes.
void Sanitizer::note_contention(const Observer& observer, Visit visit, const Visit& earlier) {
  const Grid& grid = *observer.warp.block->grid;
  const auto is_atomic = [&](const Visit& one) { return grid.program.code[one.pc()].mode.atomic; };
  if (!grid.program.has_strong_moves || earlier.time < launches.began() ||
      warp_of(earlier.thread) == warp_of(visit.thread) ||
      std::max(earlier.thread, visit.thread) >= kFirstAsyncThread ||
      (is_atomic(earlier) && is_atomic(visit)))
    return;
  std::optional<size_t>* place = contention.choose(earlier, visit, grid.profile.schedule_seed);
  if (place == nullptr || order.precedes(earlier, observer, true)) return;
  if (!*place) {
    if (suspects.size() >= kMaxSuspects) return;
    *place = suspects.size();
    suspects.emplace_back();
  }
  suspects[place->value_or(0)] = {
      .message = grid.program.name + ": " + launches.describe(earlier) + " and " +
                 launches.describe(visit) + " use one place in " + describe_memory(place_.range) +
                 " with nothing to order them, and the results depend on which comes first",
      .source = launches.source_of(earlier),
      .other_source = launches.source_of(visit),
      .hold = Hold{earlier.time, earlier.thread, visit.thread, visit.pc()}};
}

// Whether the cell's last write is a strong one that a strong read has seen before this access.
bool Sanitizer::was_observed(const Touch& touch) const {
  const Visit& write = touch.cell.write;
  return std::ranges::any_of(touch.cell.reads, [&](const Visit& read) {
    return (read.code & write.code & Visit::kStrong) != 0 && read.time > write.time &&
           (read.thread == touch.visit.thread || order.precedes(read, touch.observer(), true));
  });
}

Sanitizer::Gap Sanitizer::gap_before(const Observer& observer, Visit visit, const Visit& earlier,
                                     bool wrote, bool reads) {
  if (needs_no_look(earlier) || !collects_ || earlier.time <= place_.born) return Gap::none;
  if ((earlier.code & visit.code & Visit::kStrong) != 0) {
    note_contention(observer, visit, earlier);
    return Gap::none;
  }
  const Warp& warp = observer.warp;
  if (earlier.time < launches.began())
    return launches.may_overlap(earlier, wrote, observer) ? Gap::dependency : Gap::none;
  if (noncoherent_) return Gap::noncoherent;
  if (earlier.thread == visit.thread && observer.issue == nullptr) return Gap::none;
  if (!order.precedes(earlier, observer)) {
    if (!order.precedes(earlier, observer, true)) return Gap::unordered;
    // No cache holds back a write or a strong read that depends on the value which was polled.
    if (reads && (visit.code & Visit::kStrong) == 0) return Gap::unacquired;
  }
  if (observer.issue != nullptr && reads && place_.range == nullptr &&
      earlier.thread < kFirstAsyncThread &&
      !warp.block->grid->program.code[earlier.pc()].mode.unfenced &&
      !is_fenced(earlier, *warp.block, *observer.issue))
    return Gap::proxy;
  ordered_times_[earlier.time % ordered_times_.size()] = earlier.time;
  return Gap::none;
}

void Sanitizer::check_read(const Touch& touch) {
  const Cell& cell = touch.cell;
  const Gap gap = gap_before(touch.observer(), touch.visit, cell.write, true, true);
  if (gap == Gap::none || (gap <= Gap::unacquired && was_observed(touch))) return;
  const std::array<std::byte, 4> before = touch.chunk.overwritten(touch.address, touch.bytes);
  if (before == bytes_at(touch.address, touch.bytes)) return;
  add_race(touch.warp, touch.place.range, touch.visit, false, cell.write, gap,
           reversal_of(touch.visit, touch.address, touch.bytes, before));
}

void Sanitizer::check_write(const Touch& touch) {
  const auto& [warp, issue, place, cell, address, bytes, visit, chunk] = touch;
  const auto defer = [&](const Visit& other, bool writes, Gap gap) {
    pending_.push_back({&touch.warp, touch.place.range, touch.address, touch.bytes, touch.visit,
                        other, writes, gap, bytes_at(touch.address, touch.bytes)});
  };
  if (const Gap gap = gap_before(touch.observer(), touch.visit, cell.write, true, false);
      gap != Gap::none && (gap != Gap::unordered || !was_observed(touch)))
    defer(cell.write, true, gap);
  for (const Visit& read : cell.reads) {
    const bool wrote = (read.code & Visit::kWrote) != 0;
    const Gap gap = gap_before(touch.observer(), touch.visit, read, wrote, false);
    if (gap == Gap::none) continue;
    if (wrote || gap == Gap::dependency) {
      defer(read, wrote, gap);
      continue;
    }
    // Triton counts on a warp's loads being done before its later stores, as they are.
    if (place.range != nullptr && warp_of(read.thread) == warp_of(thread_of(warp))) continue;
    const Program& program = warp.block->grid->program;
    const auto early =
        place.fresh && cell.write.time <= place.born
            ? std::ranges::find(suspects, SiteKey{program.name, read.pc()}, &Suspect::site)
            : suspects.end();
    if (early == suspects.end()) {
      defer(read, false, gap);
    } else if (early->kind != Suspicion::race) {  // what seemed unwritten was only read too early
      early->kind = Suspicion::race;
      early->message = program.name + ": " + describe_race(place.range, read, false, visit, gap);
      early->other_source = launches.source_of(visit);
    }
  }
}

void Sanitizer::settle_writes() {
  for (const PendingWrite& pending : pending_) {
    const std::array<std::byte, 4> after = bytes_at(pending.address, pending.bytes);
    if (after == pending.before && pending.other.time != pending.write.time) continue;
    if (pending.other_writes) {
      add_race(*pending.warp, pending.range, pending.write, true, pending.other, pending.gap,
               reversal_of(pending.write, pending.address, 0, {}));
    } else {
      add_race(*pending.warp, pending.range, pending.other, false, pending.write, pending.gap,
               reversal_of(pending.other, pending.address, pending.bytes, after));
    }
  }
  pending_.clear();
}

void Sanitizer::add_race(const Warp& warp, const Range* range, Visit subject, bool subject_writes,
                         Visit other, Gap gap, Reversal reversal) {
  suspect_race(warp.block->grid->program, subject, other, reversal,
               [&] { return describe_race(range, subject, subject_writes, other, gap); });
}

void Sanitizer::suspect_race(const Program& program, Visit subject, Visit other, Reversal reversal,
                             const std::function<std::string()>& describe) {
  if (!collects_) return;
  auto known = races_.find(subject.time);
  if (known == races_.end()) {
    if (suspects.size() >= kMaxSuspects ||
        ++race_counts_[{subject.pc(), other.pc()}] > kMaxForOnePair)
      return;
    known = races_.emplace(subject.time, suspects.size()).first;
    suspects.push_back({Suspicion::race, program.name + ": " + describe(),
                        launches.source_of(subject), launches.source_of(other)});
  }
  suspects[known->second].reversals.push_back(reversal);
}

// Until it is waited for, a copy is unordered even with its own thread.
void Sanitizer::complete_copy(Warp& warp, const Access& access, uint32_t pc, uint32_t issued) {
  settle_writes();
  ++now;
  // Lanes that share a cell are done together only if all of them are.
  const uint32_t widest =
      access.lanes == kAllLanes ? Shadow::kChunkShift : std::countr_zero(access.bytes);
  auto chunk_of = shadow_.chunks(widest);
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t begin = access.addresses[lane];
    Shadow::Chunk* chunk = chunk_of(begin);
    if (chunk != nullptr && access.bytes == 1U << chunk->shift) {  // by far the most common
      Cell& cell = *chunk->at(begin);
      if (cell.write.time == issued && cell.reads[0].time <= issued) {
        cell.write.time = now;
        return;
      }
    }
    for (uint64_t address = begin; chunk != nullptr && address < begin + access.bytes;
         address += 1U << chunk->shift) {
      Cell* cell = chunk->at(address);
      if (cell->write.time != issued || cell->write.pc() != pc) continue;
      if (collects_ && cell->reads[0].time > issued) {
        if (shadow_.chunk(address, 2) == nullptr) return;
        cell = chunk->at(address);
        const uint32_t bytes = 1U << chunk->shift;
        add_race(warp, nullptr, cell->reads[0], false, cell->write, Gap::unordered,
                 reversal_of(cell->reads[0], address, bytes, chunk->overwritten(address, bytes)));
      }
      cell->write.time = now;
    }
  });
}

void Sanitizer::reverse(const Warp& warp, Access& access) {
  const auto [first, end] = experiment_.reversals.equal_range(now);
  for (auto entry = first; entry != end; ++entry) {
    const Reversal& reversal = entry->second;
    const uint32_t offset = reversal.address % access.alignment;
    if (reversal.pc != warp.pc || !has_lane(access.lanes, reversal.lane) ||
        offset + reversal.bytes > access.bytes)
      continue;
    redirect(access, reversal.lane);
    std::copy_n(reversal.value.begin(), reversal.bytes, stand_ins_[reversal.lane].begin() + offset);
  }
}

}  // namespace fusecheck::emulator
