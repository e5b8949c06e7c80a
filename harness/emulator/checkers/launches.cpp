#include "harness/emulator/checkers/launches.h"

#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {

namespace {

constexpr size_t kMaxOverlapped = 8;

}  // namespace

void Launches::begin(const Program& program, const Launch& launch, uint32_t now) {
  if (current_.triggers.empty() || current_.triggers_late) overlapped_.clear();
  current_.unit_blocks = order_.unit_blocks();
  overlapped_.push_front(std::move(current_));
  const auto gone = std::ranges::find_if(
      overlapped_, [](const Record& record) { return record.alive.expired(); });
  const size_t most = launch.overlaps == Launch::Overlaps::last_launch ? kMaxOverlapped : 0;
  overlapped_.resize(std::min<size_t>(most, gone - overlapped_.begin()));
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

const Launches::Record& Launches::record_of(const Visit& visit) const {
  const auto earlier = std::ranges::find_if(
      overlapped_, [&](const Record& record) { return record.began <= visit.time; });
  return visit.time >= current_.began || earlier == overlapped_.end() ? current_ : *earlier;
}

void Launches::note_trigger(const Warp& warp, uint32_t now) {
  current_.triggers_late |= Observer{warp}.time_of(Actor::dependency_wait) != 0;
  current_.triggers.try_emplace(warp_of(thread_of(warp)), now);
}

void Launches::note_early(const Observer& observer, const Range& range, uint64_t address) {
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
    if (extent.writes && extent.meets({address, address + 1})) {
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
  const auto& triggers = record_of(earlier).triggers;
  const auto trigger = triggers.find(warp_of(earlier.thread));
  return wrote || (trigger != triggers.end() && trigger->second < earlier.time);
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
