#include "harness/emulator/checkers/launches.h"

#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {

void Launches::begin(const Program& program, const Launch& launch, uint32_t now) {
  overlaps_ = launch.overlaps == Launch::Overlaps::last_launch && !current_.alive.expired();
  if (overlaps_) {
    previous_ = std::move(current_);
    previous_.unit_blocks = order_.unit_blocks();
  }
  current_ = {&program, program.alive, launch, now};
}

// Weights may be read early, and nothing tells which arguments are weights. Some argument is not.
void Launches::end() const {
  if (!current_.early_read || current_.late_read) return;
  Fault fault(FaultKind::race, describe(*current_.early_read) +
                                   " reads an argument that the caller's last kernel may still be "
                                   "writing: this is a programmatic dependent launch, and it reads "
                                   "no argument after griddepcontrol.wait");
  fault.source = source_of(*current_.early_read);
  throw fault;
}

void Launches::note_trigger(const Warp& warp, uint32_t now) {
  current_.triggers.try_emplace(warp_of(thread_of(warp)), now);
}

void Launches::note_read(const Observer& observer, const Range& range, uint64_t address) {
  if (current_.launch.overlaps == Launch::Overlaps::nothing) return;
  const bool opens_call =
      range.argument && current_.launch.overlaps == Launch::Overlaps::callers_work;
  if (observer.time_of(Actor::dependency_wait) != 0) {
    current_.late_read = current_.late_read || opens_call;
    return;
  }
  const Warp& warp = observer.warp;
  const Visit read{current_.began, thread_of(warp, std::countr_zero(warp.active)), warp.pc};
  if (opens_call && !current_.early_read) current_.early_read = read;
  for (const Extent& extent : current_.launch.overlapped) {
    if (extent.writes && extent.is_dense() && address >= extent.begin && address < extent.end) {
      throw Fault(
          FaultKind::race,
          describe(read) + " reads " + range.name +
              " before griddepcontrol.wait, while the operator before the launch writes it");
    }
  }
}

// Only the wait makes writes visible. Reads are over once their warp lets the dependent start.
bool Launches::may_overlap(const Visit& earlier, bool wrote, const Observer& observer) const {
  if (observer.time_of(Actor::dependency_wait) != 0) return false;
  const auto trigger = previous_.triggers.find(warp_of(earlier.thread));
  return wrote || (trigger != previous_.triggers.end() && trigger->second < earlier.time);
}

std::string Launches::describe(const Visit& visit) const {
  const Record& record = record_of(visit);
  const bool is_current = &record == &current_;
  const std::string kernel = is_current ? "" : " of " + record.program->name;
  if (visit.thread < kFirstAsyncThread)
    return describe_thread(record.launch, visit.thread) + kernel;
  const std::vector<uint32_t>& blocks = is_current ? order_.unit_blocks() : record.unit_blocks;
  return "an asynchronous operation of " +
         describe_block(record.launch, blocks[(visit.thread - kFirstAsyncThread) / kWarpSize]) +
         kernel;
}

std::string Launches::source_of(const Visit& visit) const {
  return emulator::source_of(*record_of(visit).program, visit.pc());
}

}  // namespace fusecheck::emulator
