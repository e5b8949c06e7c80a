#include "harness/emulator/checkers/sanitizer.h"

#include "harness/emulator/checkers/neighbours.h"
#include "harness/emulator/checkers/sync.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {

void Sanitizer::begin_run(Experiment experiment) {
  shadow_.clear();
  experiment_ = std::move(experiment);
  collects_ = experiment_.reversals.empty() && experiment_.sites.empty();
  ++run;
  now = 0;
  suspects.clear();
  input_writers.clear();
  split_barrier.clear();
  races_.clear();
  launches.forget();
}

void Sanitizer::begin_launch(const Program& program, const Launch& launch) {
  launches.begin(program, launch, ++now);
  order.begin_launch();
  place_ = {};
  footprint.clear();
  sites_.clear();
  race_counts_.clear();
  pending_.clear();
}

bool Sanitizer::add_site(SiteKey key, const std::function<Suspect()>& describe) {
  if (!collects_) return experiment_.sites.contains(key);
  if (std::ranges::find(suspects, key, &Suspect::site) == suspects.end()) {
    Suspect& suspect = suspects.emplace_back(describe());
    suspect.message = key.first + ": " + suspect.message;
    suspect.site = std::move(key);
  }
  return false;
}

void Sanitizer::locate_place(const Warp& warp, uint64_t address, const Visit& visit, bool writes) {
  const Block& block = *warp.block;
  if (Block* owner = owner_of(*block.cluster, address)) {
    const auto shared = reinterpret_cast<uint64_t>(owner->shared.data());
    const uint32_t settled = block.cluster->asynchronous ? block.started : block.ordered;
    place_ = {shared, shared + block.shared.size(), nullptr, block.started, settled, true, true};
    if (owner != &block) note_visitor(*owner, visit);
    return;
  }
  const Range* range = block.grid->global.find(address);
  if (range == nullptr) {  // local memory, or a parameter
    place_ = {address, address + 1};
    return;
  }
  // What an earlier run left in a workspace is not unwritten.
  const bool fresh = range->fresh && range->run == run;
  place_ = {range->begin,       range->end,        range, range->run == run ? range->born : 0,
            launches.settled(), !range->read_only, fresh};
  if (older_memory && range->run != run && !older_memory->contains(range->begin)) {
    (*older_memory)[range->begin] = source_of(block.grid->program, warp.pc);
  }
  if (range->read_only && writes && !input_writers.contains(range->begin)) {
    input_writers[range->begin] = source_of(block.grid->program, warp.pc);
  }
}

void Sanitizer::redirect(Access& access, uint32_t lane) {
  std::byte* stand_in = stand_ins_[lane].data();
  if (access.addresses[lane] == reinterpret_cast<uint64_t>(stand_in)) return;
  std::memcpy(stand_in, std::bit_cast<const void*>(access.addresses[lane]), access.bytes);
  access.addresses[lane] = reinterpret_cast<uint64_t>(stand_in);
  access.follows = 0;
}

template <bool Writes>
void Sanitizer::visit_lanes(Warp& warp, Access& access, Mask lanes, uint32_t code) {
  const uint32_t bytes = access.bytes;
  // No cell that a lane visits here is wider than its bytes.
  code |= std::bit_width(bytes - 1) << Visit::kLaneShiftAt;
  const auto shift = static_cast<uint32_t>(std::countr_zero(bytes | 4U));
  const uint32_t first_thread = first_thread_of(warp, access);
  std::array<uint64_t, 2> previous{};
  for (Mask rest = lanes; rest != 0; rest &= rest - 1) {
    const auto lane = static_cast<uint32_t>(std::countr_zero(rest));
    const uint64_t first = access.addresses[lane];
    // A cell keeps two readers, so a broadcast needs no third.
    if (!Writes && collects_ && first == previous[0] && first == previous[1]) continue;
    previous = {first, previous[0]};
    const Visit visit{now, first_thread + lane, code};
    if (first - place_.begin >= place_.end - place_.begin) locate_place(warp, first, visit, Writes);
    if (!place_.tracked) continue;
    Shadow::Chunk* chunk = shadow_.chunk(first, shift);
    if (chunk == nullptr) {
      shadow_full = true;
      continue;
    }

    const uint32_t settled = place_.settled;
    const uint32_t step = 1U << chunk->shift;
    Cell* cell = chunk->at(first);
    for (uint64_t address = first; address < first + bytes; address += step, ++cell) {
      if constexpr (Writes) {
        if (std::max(cell->write.time, cell->reads[0].time) > settled)
          check_write({warp, access.issue, place_, *cell, address, step, visit, *chunk});
        if (access.atomic && place_.fresh && cell->write.time <= place_.born)
          check_unwritten({warp, access.issue, place_, *cell, address, step, visit, *chunk},
                          access);
        if (!access.atomic) {
          cell->reads = {};
        } else if ((cell->write.code & Visit::kStrong) == 0 && cell->write.time > settled) {
          // Later atomics do not race with this one, but they may with what came before it.
          cell->reads[0] = {cell->write.time, cell->write.thread, cell->write.code | Visit::kWrote};
        }
        cell->write = visit;
        shadow_.remember(*chunk, address, step);
      } else {
        if (cell->write.time > settled) {
          if (cell->write.thread != visit.thread || !follows_itself_)
            check_read({warp, access.issue, place_, *cell, address, step, visit, *chunk});
        } else if (place_.fresh && cell->write.time <= place_.born) {
          check_unwritten({warp, access.issue, place_, *cell, address, step, visit, *chunk},
                          access);
        }
        keep_reader(*cell, visit, settled);
      }
    }
  }
}

void Sanitizer::note_global(Warp& warp, const Instruction& instruction, const Access& access) {
  if (access.writes && access.issue == nullptr) note_global_store(warp, instruction);
  if (!access.writes) launches.note_read({warp, access.issue}, *place_.range, access.lowest);
  if (access.lowest == 0) return;
  add_extent(footprint,
             {place_.begin, access.writes, instruction.mode.strong, access.lowest,
              access.highest + access.bytes, uint64_t{access.bytes} * std::popcount(access.lanes)});
}

void Sanitizer::observe(Warp& warp, const Instruction& instruction, Access& access) {
  if (access.space == Space::param || access.space == Space::local ||
      access.space == Space::constant || warp.block->grid->profile.dry)
    return;
  if (!pending_.empty()) settle_writes();
  ++now;
  ordered_times_ = {};
  const Mode& mode = instruction.mode;
  noncoherent_ = mode.noncoherent;
  follows_itself_ =
      access.issue == nullptr && launches.settled() == launches.began() && !mode.noncoherent;
  if (mode.polls) order.acquire(warp, mode.scope);
  if (snapshot != nullptr && access.writes && window_of(access.space) != kSharedWindow)
    snapshot->save(warp.block->grid->global, access);
  if (access.writes || place_.range == nullptr) place_ = {};
  const uint32_t code = warp.pc | (mode.strong ? Visit::kStrong : 0);
  const Mask left = visit_stretches(warp, access, code);
  if (access.writes) {
    if (left != 0) visit_lanes<true>(warp, access, left, code);
    // Shared memory has no caches, so a flag or a lock there orders by itself.
    if (place_.range == nullptr && (mode.releases || mode.signals)) {
      order.release(warp, std::min(mode.scope, Scope::cluster));
    } else if (mode.releases) {
      order.release(warp, mode.scope);
    }
  } else if (left != 0) {
    visit_lanes<false>(warp, access, left, code);
  }
  if (place_.range != nullptr) note_global(warp, instruction, access);
  if (!experiment_.reversals.empty()) reverse(warp, access);
}

std::string describe_memory(const Range* range) {
  return range == nullptr ? "shared memory" : range->name;
}

}  // namespace fusecheck::emulator
