#include "harness/emulator/checkers/tensor_accesses.h"

#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

// A product reads shared memory too, so its reads of tensor memory are a site of their own.
constexpr uint32_t kTensorSite = 0x40000000;

std::string describe_columns(Columns columns) {
  if (columns.count == 1) return "column " + std::to_string(columns.first) + " of tensor memory";
  return "columns " + std::to_string(columns.first) + " to " + std::to_string(columns.end() - 1) +
         " of tensor memory";
}

// Calls `use(visit, columns)` for each run of columns whose cells hold one visit.
template <class Pick, class Use>
void for_each_visit(const Cell* cells, Columns columns, Pick pick, Use use) {
  for (uint32_t first = 0, end = 0; first < columns.count; first = end) {
    const Visit& visit = pick(cells[first]);
    while (end < columns.count && pick(cells[end]).time == visit.time) ++end;
    use(visit, Columns{columns.first + first, end - first});
  }
}

const Visit& last_write(const Cell& cell) { return cell.write; }

// A reversal's value holds the columns that race.
using RacingColumns = std::array<uint16_t, 2>;

Reversal reversal_of_columns(const Visit& visit, bool writes, Columns columns) {
  const RacingColumns racing{static_cast<uint16_t>(columns.first),
                             static_cast<uint16_t>(columns.count)};
  return {.time = visit.time,
          .pc = visit.pc(),
          .bytes = static_cast<uint8_t>(writes ? 0 : sizeof(racing)),
          .value = std::bit_cast<std::array<std::byte, 4>>(racing)};
}

// Gives the words that the experiment has race another value, in what `writable()` returns.
template <class F>
void reverse_columns(const Warp& warp, const Visit& visit, Columns columns, F writable) {
  const auto [first, end] =
      warp.block->grid->sanitizer.experiment().reversals.equal_range(visit.time);
  std::vector<bool> racing;
  for (auto entry = first; entry != end; ++entry) {
    if (entry->second.pc != visit.pc()) continue;
    const auto [from, count] = std::bit_cast<RacingColumns>(entry->second.value);
    racing.resize(columns.count);
    for (uint32_t column = from; column < uint32_t{from} + count; ++column) {
      if (columns.holds(column)) racing[column - columns.first] = true;
    }
  }
  if (racing.empty()) return;
  uint32_t* words = writable();
  // Both values are finite in every format, as stale data mostly is.
  for (size_t i = 0; i < racing.size() * kStripLanes; ++i) {
    if (racing[i / kStripLanes]) words[i] = words[i] == 0 ? 0x38383838 : 0;
  }
}

}  // namespace

Cell* TensorAccesses::cells_of(const Block& owner, TensorArea area) {
  std::vector<Cell>& cells = of(owner).cells;
  cells.resize(size_t{kStrips} * kTensorColumns);
  return &cells[area.strip * kTensorColumns + area.columns.first];
}

uint32_t* TensorAccesses::stand_in(const uint32_t* words, Columns columns) {
  if (words != stand_in_.data())
    stand_in_.assign(words, words + size_t{columns.count} * kStripLanes);
  return stand_in_.data();
}

void TensorAccesses::check_allocated(const TensorIssue& issue, const Block& owner,
                                     Columns columns) {
  uint32_t column = columns.first;
  for (const TensorAllocation* held = nullptr; column < columns.end();
       column = held->columns.end()) {
    held = owner.tensor_memory->allocation_of(column);
    if (held == nullptr) break;
  }
  if (column >= columns.end()) return;
  const Grid& grid = *owner.grid;
  const std::string use =
      describe_thread(issue.warp, issue.lane) + " uses " + describe_columns({column, 1}) +
      (&owner == issue.warp.block ? "" : " in block " + emulator::describe(owner.index));
  for (const Freed& freed : of(owner).freed) {
    if (!freed.columns.holds(column)) continue;
    const bool is_ordered = warp_of(freed.visit.thread) == warp_of(thread_of(issue.warp)) ||
                            grid.sanitizer.order.precedes(freed.visit, {issue.warp});
    Fault fault(is_ordered ? FaultKind::bounds : FaultKind::race,
                use + (is_ordered ? ", which has been freed"
                                  : " while " + describe_thread(grid.launch, freed.visit.thread) +
                                        " frees it, with nothing to order them"));
    fault.other_source = source_of(grid.program, freed.visit.pc());
    throw fault;
  }
  Fault fault(FaultKind::bounds, use + ", which is not allocated");
  if (const auto& held = owner.tensor_memory->state.allocations; !held.empty()) {
    fault.extend("; the block has " + describe_columns(held.back().columns));
    fault.other_source = source_of(grid.program, held.back().pc);
  }
  throw fault;
}

Visit TensorAccesses::begin_visit(const TensorIssue& issue, Block& owner, TensorArea area) {
  check_allocated(issue, owner, area.columns);
  return {++owner.grid->sanitizer.now, unit(issue.warp, issue.work), issue.warp.pc};
}

std::string TensorAccesses::describe(const Launch& launch, const Visit& visit, bool writes) const {
  const Unit& unit = units_.at(visit.thread);
  const char* what = unit.work == TensorWork::products ? "a product or copy"
                                                       : (writes ? "a tcgen05.st" : "a tcgen05.ld");
  return what + (" of the warp of " + describe_thread(launch, unit.thread));
}

void TensorAccesses::suspect(const Warp& warp, const Visit& subject, bool writes,
                             const Visit& other, Columns columns) {
  const Grid& grid = *warp.block->grid;
  const auto words = [&] {
    const TensorWork first = units_.at((subject.time < other.time ? subject : other).thread).work;
    const char* lack =
        std::array{"no tcgen05.wait::ld and barrier", "no tcgen05.wait::st and barrier",
                   "no wait for a commit"}[static_cast<size_t>(first)];
    return describe(grid.launch, subject, writes) + (writes ? " writes " : " reads ") +
           describe_columns(columns) + " while " + describe(grid.launch, other, true) +
           " writes there, with " + lack + " between them";
  };
  // What seemed unwritten was only read too early.
  std::vector<Suspect>& suspects = grid.sanitizer.suspects;
  const auto early = std::ranges::find(
      suspects, SiteKey{grid.program.name, kTensorSite | subject.pc()}, &Suspect::site);
  if (!writes && early != suspects.end() && early->kind != Suspicion::race) {
    early->kind = Suspicion::race;
    early->message = grid.program.name + ": " + words();
    early->other_source = source_of(grid.program, other.pc());
  }
  grid.sanitizer.suspect_race(grid.program, subject, other,
                              reversal_of_columns(subject, writes, columns), words);
}

void TensorAccesses::check_unwritten(const TensorIssue& issue, const Block& owner, TensorArea area,
                                     const uint32_t*& words) {
  const Grid& grid = *owner.grid;
  const Cell* cells = cells_of(owner, area);
  for (uint32_t i = 0; i < area.columns.count; ++i) {
    if (cells[i].write.time != 0) continue;
    const uint32_t column = area.columns.first + i;
    const bool replaced = grid.sanitizer.undefined(grid.program, kTensorSite | issue.warp.pc, [&] {
      const TensorAllocation* allocation = owner.tensor_memory->allocation_of(column);
      return Suspect{
          Suspicion::uninitialized,
          describe_thread(issue.warp, issue.lane) + " reads " + describe_columns({column, 1}) +
              ", which nobody has written since it was allocated",
          source_of(grid.program, issue.warp.pc), source_of(grid.program, allocation->pc)};
    });
    if (!replaced) return;
    uint32_t* changed = stand_in(words, area.columns);
    std::fill_n(changed + size_t{i} * kStripLanes, kStripLanes,
                grid.sanitizer.fill() * 0x01010101U);
    words = changed;
  }
}

const uint32_t* TensorAccesses::read(const TensorIssue& issue, Block& owner, TensorArea area) {
  const uint32_t* words = owner.tensor_memory->at(area);
  if (owner.grid->profile.dry) return words;
  const Visit visit = begin_visit(issue, owner, area);
  Cell* cells = cells_of(owner, area);
  bool any_unwritten = false;
  for_each_visit(cells, area.columns, last_write, [&](const Visit& write, Columns columns) {
    any_unwritten = any_unwritten || write.time == 0;
    if (!precedes(write, issue, visit)) suspect(issue.warp, visit, false, write, columns);
  });
  for (uint32_t i = 0; i < area.columns.count; ++i) {
    auto& [last, other] = cells[i].reads;
    if (last.thread != visit.thread) other = last;
    last = visit;
  }
  if (any_unwritten) check_unwritten(issue, owner, area, words);
  reverse_columns(issue.warp, visit, area.columns, [&] {
    uint32_t* changed = stand_in(words, area.columns);
    words = changed;
    return changed;
  });
  return words;
}

void TensorAccesses::check_overwritten(const TensorIssue& issue, const Visit& visit,
                                       const Cell* cells, Columns columns) {
  for (size_t reader = 0; reader < 2; ++reader) {
    const auto read_of = [&](const Cell& cell) -> const Visit& { return cell.reads[reader]; };
    for_each_visit(cells, columns, read_of, [&](const Visit& read, Columns part) {
      if (!precedes(read, issue, visit)) suspect(issue.warp, read, false, visit, part);
    });
  }
  for_each_visit(cells, columns, last_write, [&](const Visit& write, Columns part) {
    if (!precedes(write, issue, visit)) suspect(issue.warp, visit, true, write, part);
  });
}

void TensorAccesses::write(const TensorIssue& issue, Block& owner, TensorArea area, bool changed) {
  if (owner.grid->profile.dry) return;
  const Visit visit = begin_visit(issue, owner, area);
  Cell* cells = cells_of(owner, area);
  if (changed) check_overwritten(issue, visit, cells, area.columns);
  for (uint32_t i = 0; i < area.columns.count; ++i) {
    if (changed || cells[i].write.time == 0) cells[i] = {visit};
  }
  reverse_columns(issue.warp, visit, area.columns, [&] { return owner.tensor_memory->at(area); });
}

void TensorAccesses::allocate(Block& owner, Columns columns) {
  for (uint32_t strip = 0; strip < kStrips; ++strip)
    std::fill_n(cells_of(owner, {strip, columns}), columns.count, Cell{});
}

// Another block may get the columns at once, so no experiment could clear what is still under way.
void TensorAccesses::free(const TensorIssue& issue, Columns columns) {
  const Block& block = *issue.warp.block;
  const Grid& grid = *block.grid;
  const Visit visit{++grid.sanitizer.now, thread_of(issue.warp), issue.warp.pc};
  for (uint32_t strip = 0; strip < kStrips; ++strip) {
    for (size_t which = 0; which < 3; ++which) {
      const auto pick = [&](const Cell& cell) -> const Visit& {
        return which == 2 ? cell.write : cell.reads[which];
      };
      for_each_visit(
          cells_of(block, {strip, columns}), columns, pick,
          [&](const Visit& earlier, Columns part) {
            if (precedes(earlier, issue, visit)) return;
            const auto words = [&] {
              return describe(grid.launch, earlier, which == 2) + " uses " +
                     describe_columns(part) + " while " + describe_thread(issue.warp, 0) +
                     " frees it, with nothing to order them";
            };
            // A load that only lacks its wait is harmless if its result is never used.
            const Unit& unit = units_.at(earlier.thread);
            if (unit.work == TensorWork::loads &&
                (unit.thread == visit.thread ||
                 grid.sanitizer.order.precedes({earlier.time, unit.thread}, {issue.warp}, true)))
              return grid.sanitizer.suspect_race(grid.program, earlier, visit,
                                                 reversal_of_columns(earlier, false, part), words);
            Fault fault(FaultKind::race, words());
            fault.source = source_of(grid.program, earlier.pc());
            fault.other_source = source_of(grid.program, visit.pc());
            throw fault;
          });
    }
  }
  of(block).freed.push_back({columns, visit});
}

void TensorAccesses::exit(const Warp& warp) {
  const Block& block = *warp.block;
  OfBlock& state = of(block);
  state.warps.clear();
  state.freed.clear();
  const std::vector<TensorAllocation>& held = block.tensor_memory->state.allocations;
  if (held.empty()) return;
  Fault fault(FaultKind::trap, "block " + emulator::describe(block.index) +
                                   " exits and has not freed " + describe_columns(held[0].columns));
  fault.source = source_of(block.grid->program, held[0].pc);
  fault.other_source = source_of(block.grid->program, warp.pc);
  throw fault;
}

}  // namespace fusecheck::emulator
