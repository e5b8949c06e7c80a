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
  machine.sanitizer.before_write = [this](const Range& range) { save(range); };
  std::atexit([] { emulator::machine().audit->flush(); });
  pthread_atfork(nullptr, nullptr, [] { emulator::machine().audit->counts_.clear(); });
}

uint64_t Audit::run(const Program& program, const Launch& launch) {
  kernel_ = program.name;
  machine_.coverage.take();
  machine_.sanitizer.begin_run();
  // A process that is killed has then logged at least half of its launches.
  if (std::has_single_bit(++counts_[{operation, kernel_}].all)) flush();
  before_.clear();
  saved_bytes_ = 0;
  const uint64_t executed = run_grid(program, launch, machine_.memory, machine_.profile,
                                     machine_.sanitizer, machine_.coverage);
  if (std::exchange(machine_.sanitizer.shadow_full, false))
    log({AuditEvent::kUnchecked, kernel_ + " touches more memory than the race checker can hold"});
  if (!machine_.sanitizer.suspects.empty()) decide_suspects(program, launch);
  kernel_.clear();
  return executed;
}

void Audit::save(const Range& range) {
  const std::span<const std::byte> all = bytes_at(range.begin, range.end - range.begin);
  if (before_.contains(range.begin) || saved_bytes_ + all.size() > kMaxSavedBytes) return;
  saved_bytes_ += all.size();
  before_[range.begin].assign(all.begin(), all.end());
}

// Repeats the launch with each suspect's other outcome, and leaves memory as the first run did.
void Audit::decide_suspects(const Program& program, const Launch& launch) {
  Sanitizer& sanitizer = machine_.sanitizer;
  std::vector<Suspect> suspects = sanitizer.suspects;
  std::erase_if(suspects, [&](const Suspect& suspect) {
    int& tries = seen_[kernel_ + suspect.source + suspect.other_source];
    return suspect.weak || (tries = std::min(tries, kTriesPerSuspect) + 1) > kTriesPerSuspect;
  });
  if (suspects.empty()) return;

  Contents after;
  for (const Extent& extent : sanitizer.footprint) {
    if (!extent.writes) continue;
    if (!before_.contains(extent.allocation)) {
      log({AuditEvent::kUnchecked,
           kernel_ + " may race, and writes too much for its launch to be repeated"});
      return;
    }
    const auto now = bytes_at(extent.allocation, before_[extent.allocation].size());
    after[extent.allocation].assign(now.begin(), now.end());
  }
  const auto restore = [](const Contents& contents) {
    for (const auto& [start, bytes] : contents)
      std::ranges::copy(bytes, bytes_at(start, bytes.size()).begin());
  };
  const auto departs = [&](Experiment experiment) {
    restore(before_);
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
  restore(before_);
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
