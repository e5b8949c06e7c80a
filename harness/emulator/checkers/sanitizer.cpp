#include "harness/emulator/checkers/sanitizer.h"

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
}

void Sanitizer::begin_launch() {
  launched_ = ++now;
  place_ = {};
  touched_argument = false;
  sites_.clear();
  released_.clear();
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

void Sanitizer::locate_place(const Warp& warp, uint64_t address, bool writes) {
  const Block& block = *warp.block;
  const auto shared = reinterpret_cast<uint64_t>(block.shared.data());
  if (address - shared < block.shared.size()) {
    place_ = {shared, shared + block.shared.size(), nullptr, block.started, true, true};
    return;
  }
  const Range* range = block.grid->global.find(address);
  if (range == nullptr) {  // local memory, or a parameter
    place_ = {address, address + 1};
    return;
  }
  // What an earlier run left in a workspace is not unwritten.
  const bool fresh = range->fresh && range->run == run;
  place_ = {range->begin,      range->end, range, range->run == run ? range->born : 0,
            !range->read_only, fresh};
  touched_argument = touched_argument || range->argument;
  if (older_memory && range->run != run && !older_memory->contains(range->begin)) {
    const Program& program = block.grid->program;
    (*older_memory)[range->begin] = describe_location(program, program.code[warp.pc].location);
  }
  if (range->read_only && writes && !input_writers.contains(range->begin)) {
    const Program& program = block.grid->program;
    input_writers[range->begin] = describe_location(program, program.code[warp.pc].location);
  }
}

void Sanitizer::redirect(Access& access, uint32_t lane) {
  std::byte* stand_in = stand_ins_[lane].data();
  if (access.addresses[lane] == reinterpret_cast<uint64_t>(stand_in)) return;
  std::memcpy(stand_in, std::bit_cast<const void*>(access.addresses[lane]), access.bytes);
  access.addresses[lane] = reinterpret_cast<uint64_t>(stand_in);
}

template <bool Writes>
void Sanitizer::visit_lanes(Warp& warp, Access& access, uint32_t code) {
  const uint32_t bytes = access.bytes;
  const auto shift = static_cast<uint32_t>(std::countr_zero(bytes | 4U));
  const Block& block = *warp.block;
  const uint32_t first_thread = block.first_thread + warp.index * kWarpSize;
  std::array<uint64_t, 2> previous{};
  for (Mask rest = warp.active; rest != 0; rest &= rest - 1) {
    const auto lane = static_cast<uint32_t>(std::countr_zero(rest));
    const uint64_t first = access.addresses[lane];
    // A cell keeps two readers, so a broadcast needs no third.
    if (!Writes && collects_ && first == previous[0] && first == previous[1]) continue;
    previous = {first, previous[0]};
    if (first - place_.begin >= place_.end - place_.begin) locate_place(warp, first, Writes);
    Shadow::Chunk* chunk = place_.tracked ? shadow_.chunk(first, shift) : nullptr;
    if (chunk == nullptr) continue;

    // Visits up to here come before this one, whoever made them.
    const uint32_t settled = place_.range == nullptr ? block.ordered : launched_;
    const Visit visit{now, first_thread + lane, code};
    const uint32_t step = 1U << chunk->shift;
    Cell* cell = chunk->at(first);
    for (uint64_t address = first; address < first + bytes; address += step, ++cell) {
      if constexpr (Writes) {
        if (std::max(cell->write.time, cell->reads[0].time) > settled)
          check_write({warp, place_, *cell, address, step, visit});
        if (access.atomic && place_.fresh && cell->write.time <= place_.born)
          check_unwritten({warp, place_, *cell, address, step, visit}, access);
        if (!access.atomic) {
          cell->reads = {};
        } else if ((cell->write.code & Visit::kStrong) == 0 && cell->write.time > settled) {
          // Later atomics do not race with this one, but they may with what came before it.
          cell->reads[0] = {cell->write.time, cell->write.thread, cell->write.code | Visit::kWrote};
        }
        cell->write = visit;
        for (uint32_t i = 0; i < step; ++i)
          cell->overwritten[i] = *std::bit_cast<const std::byte*>(address + i);
      } else {
        if (cell->write.time > settled) {
          if (cell->write.thread != visit.thread)
            check_read({warp, place_, *cell, address, step, visit});
        } else if (place_.fresh && cell->write.time <= place_.born) {
          check_unwritten({warp, place_, *cell, address, step, visit}, access);
        }
        auto& [last, other] = cell->reads;
        if (last.thread - first_thread >= kWarpSize ||
            (other.time <= settled && last.thread != visit.thread))
          other = last;
        last = visit;
      }
    }
  }
}

void Sanitizer::observe(Warp& warp, const Instruction& instruction, Access& access) {
  if (access.space == Space::param || access.space == Space::local ||
      access.space == Space::constant || warp.block->grid->profile.dry)
    return;
  if (!pending_.empty()) settle_writes();
  ++now;
  const Mode& mode = instruction.mode;
  if (mode.polls) warp.block->acquired = now;
  if (access.writes || place_.range == nullptr) place_ = {};
  const uint32_t code = warp.pc | (mode.strong ? Visit::kStrong : 0);
  if (access.writes) {
    visit_lanes<true>(warp, access, code);
    if (place_.range != nullptr) note_global_store(warp, instruction);
    // Shared memory has no caches, so a flag or a lock there orders by itself.
    if (mode.releases || (mode.signals && place_.range == nullptr)) release(warp);
  } else {
    visit_lanes<false>(warp, access, code);
  }
  if (!experiment_.reversals.empty()) reverse(warp, access);
}

std::string describe_memory(const Range* range) {
  return range == nullptr ? "shared memory" : range->name;
}

}  // namespace fusecheck::emulator
