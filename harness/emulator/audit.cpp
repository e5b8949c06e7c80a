#include "harness/emulator/audit.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <span>

#include "harness/common/names.h"
#include "harness/emulator/machine.h"
#include "harness/emulator/program.h"

namespace fusecheck::emulator {
namespace {

constexpr size_t kMaxSavedBytes = size_t{1} << 30U;
constexpr int kTriesPerSuspect = 3;
constexpr uint8_t kOtherFill = 0x41;

std::span<std::byte> bytes_at(uint64_t start, size_t count) {
  return {std::bit_cast<std::byte*>(start), count};
}

Experiment experiment_on(const Suspect& suspect) {
  Experiment experiment{.fill = kOtherFill};
  if (suspect.reversals.empty()) experiment.sites.insert(suspect.site);
  for (const Reversal& reversal : suspect.reversals)
    experiment.reversals.emplace(reversal.time, reversal);
  return experiment;
}

}  // namespace

Audit::Audit(Machine& machine, const std::string& folder)
    : machine_(machine), file_(folder + kAuditLog) {
  Profile& profile = machine.profile;
  profile.multiprocessors = properties_of(profile.gpu).multiprocessors;
  // Nothing says how long a block of such a launch may rightly take.
  profile.instruction_budget = UINT64_MAX;
  if (const char* budget = std::getenv(kAuditBudgetVariable))
    profile.launch_budget = std::strtoull(budget, nullptr, 10);
  std::atexit([] { emulator::machine().audit->flush(); });
  pthread_atfork(nullptr, nullptr, [] { emulator::machine().audit->counts_.clear(); });
}

uint64_t Audit::run(const Program& program, const Launch& launch) {
  kernel_ = program.name;
  machine_.coverage.take();
  machine_.sanitizer.begin_run();
  // A process that is killed has then logged at least half of its launches.
  if (std::has_single_bit(++counts_[{operation, kernel_}].all)) flush();
  Contents before = save_arguments(program, launch);
  const uint64_t executed = run_grid(program, launch, machine_.memory, machine_.profile,
                                     machine_.sanitizer, machine_.coverage);
  if (std::exchange(machine_.sanitizer.shadow_full, false))
    log({AuditEvent::kUnchecked, kernel_ + " touches more memory than the race checker can hold"});
  if (!machine_.sanitizer.suspects.empty()) decide_suspects(program, launch, std::move(before));
  kernel_.clear();
  return executed;
}

// Any word of a parameter may be a pointer.
Audit::Contents Audit::save_arguments(const Program& program, const Launch& launch) const {
  Contents saved;
  size_t total = 0;
  void* const* argument = launch.arguments;
  for (const Range& parameter : program.parameters.ranges()) {
    const auto* bytes = static_cast<const std::byte*>(*argument++);
    for (size_t at = 0; at + sizeof(void*) <= parameter.end - parameter.begin;
         at += sizeof(void*)) {
      const void* word = nullptr;
      std::memcpy(static_cast<void*>(&word), bytes + at, sizeof(void*));
      const Range* range = machine_.memory.find(host_address(word));
      if (range == nullptr || saved.contains(range->begin)) continue;
      const std::span<const std::byte> all = bytes_at(range->begin, range->end - range->begin);
      if (total + all.size() > kMaxSavedBytes) continue;
      total += all.size();
      saved[range->begin].assign(all.begin(), all.end());
    }
  }
  return saved;
}

// Repeats the launch with each suspect's other outcome, and leaves memory as the first run did.
void Audit::decide_suspects(const Program& program, const Launch& launch, Contents before) {
  Sanitizer& sanitizer = machine_.sanitizer;
  std::vector<Suspect> suspects = sanitizer.suspects;
  std::erase_if(suspects, [&](const Suspect& suspect) {
    int& tries = seen_[kernel_ + suspect.source + suspect.other_source];
    return suspect.weak || (tries = std::min(tries, kTriesPerSuspect) + 1) > kTriesPerSuspect;
  });
  if (suspects.empty()) return;

  Contents after;
  for (const Extent& extent : sanitizer.footprint) {
    if (!extent.writes && !extent.atomic) continue;
    if (!before.contains(extent.allocation)) {
      log({AuditEvent::kUnchecked, kernel_ + " may race, and its launch cannot be repeated"});
      return;
    }
    const auto now = bytes_at(extent.allocation, before[extent.allocation].size());
    after[extent.allocation].assign(now.begin(), now.end());
  }
  const auto restore = [](const Contents& contents) {
    for (const auto& [start, bytes] : contents)
      std::ranges::copy(bytes, bytes_at(start, bytes.size()).begin());
  };
  const auto departs = [&](Experiment experiment) {
    restore(before);
    sanitizer.begin_run(std::move(experiment));
    try {
      run_grid(program, launch, machine_.memory, machine_.profile, sanitizer, machine_.coverage);
    } catch (const Fault&) {
      return true;
    }
    return std::ranges::any_of(after, [](const auto& entry) {
      return !std::ranges::equal(entry.second, bytes_at(entry.first, entry.second.size()));
    });
  };
  const auto culprit = std::ranges::find_if(
      suspects, [&](const Suspect& suspect) { return departs(experiment_on(suspect)); });
  if (culprit != suspects.end() && !departs({}))
    log({name_of(kind_of(culprit->kind)), culprit->message, culprit->source,
         culprit->other_source});
  restore(before);
  restore(after);
}

void Audit::note(const Fault& fault) {
  const std::optional<Kind> kind = kind_of(fault.kind);
  if (fault.kind == FaultKind::too_long) {
    log({AuditEvent::kUnchecked, fault.what()});
  } else {
    log({kind ? name_of(*kind) : AuditEvent::kUnsupported, fault.what(), fault.source,
         fault.other_source});
  }
  kernel_.clear();
}

void Audit::flush() {
  for (auto& [names, count] : counts_) {
    if (count.all == count.logged) continue;
    const uint64_t logged = std::exchange(count.logged, count.all);
    write({.what = AuditEvent::kRan,
           .message = std::to_string(count.all - logged),
           .operation = names.first,
           .kernel = names.second});
  }
}

// Once for each place.
void Audit::log(AuditEvent event) {
  if (std::exchange(seen_[event.what + operation + kernel_ + event.source], 1) == 1) return;
  const char* test = std::getenv("PYTEST_CURRENT_TEST");
  event.operation = operation;
  event.kernel = kernel_;
  event.phase = backward ? "backward" : "forward";
  event.test = test != nullptr ? test : program_invocation_short_name;
  write(event);
}

// One appending write, so that the events of several processes do not mix.
void Audit::write(const AuditEvent& event) const {
  std::string text;
  for (const auto field : kAuditFields) text += event.*field + '\0';
  const int file = open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (std::cmp_not_equal(::write(file, text.data(), text.size()), text.size()))
    std::perror("fusecheck: cannot write the audit's log");
  close(file);
}

}  // namespace fusecheck::emulator
