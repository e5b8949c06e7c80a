#include "harness/emulator/audit.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <span>

#include "harness/common/names.h"
#include "harness/common/usable_cores.h"
#include "harness/emulator/block.h"
#include "harness/emulator/checkers/confirmation.h"
#include "harness/emulator/machine.h"
#include "harness/emulator/program.h"
#include "harness/emulator/rounding.h"

namespace fusecheck::emulator {
namespace {

constexpr int kMaxCores = 16;           // for one launch
constexpr uint64_t kShadowPerByte = 2;  // at most, of the memory that a large launch is given
constexpr uint8_t kOtherFill = 0x41;
constexpr size_t kMaxFieldBytes = 8192;
// Holding a warp back costs a run of the launch for each pair of lines, and flags contend in every
// launch. After so many, a pair is tried when its count has doubled.
constexpr uint64_t kFirstHolds = 12;

std::vector<uint64_t> allocations_among(const Program& program, const Launch& launch,
                                        const AddressMap& memory) {
  std::vector<uint64_t> found;
  void* const* argument = launch.arguments;
  for (const Range& parameter : program.parameters.ranges()) {
    const auto* bytes = static_cast<const std::byte*>(*argument++);
    for (uint64_t at = 0; at + sizeof(void*) <= parameter.end - parameter.begin;
         at += sizeof(void*)) {
      const void* pointer = nullptr;
      std::memcpy(static_cast<void*>(&pointer), bytes + at, sizeof(pointer));
      if (const Range* range = memory.find(host_address(pointer))) found.push_back(range->begin);
    }
  }
  return found;
}

}  // namespace

Audit::Audit(Machine& machine, std::string folder)
    : machine_(machine),
      launches_(std::min(usable_cores(), kMaxCores)),
      folder_(std::move(folder)) {
  Profile& profile = machine.profile;
  profile.multiprocessors = properties_of(profile.gpu).multiprocessors;
  // Nothing says how long a block of such a launch may rightly take.
  profile.instruction_budget = UINT64_MAX;
  if (const char* budget = std::getenv(kAuditBudgetVariable))
    profile.launch_budget = std::strtoull(budget, nullptr, 10);
  machine.sanitizer.snapshot = &before_;
  machine.sanitizer.forgives = true;
  machine.streams.on_problem = [this](const std::string& problem) {
    log({name_of(Kind::stream), problem});
  };
  // A worker that was forked from this process has none.
  machine.streams.host_memory.reporter = [this] {
    return [issued = in_context({name_of(Kind::stream)})](const std::string& problem) {
      AuditEvent event = issued;
      event.message = problem;
      Audit* audit = emulator::machine().audit.get();
      if (audit != nullptr && audit->seen_.insert(key_of(event)).second) audit->write(event);
    };
  };
  std::atexit([] {
    if (emulator::machine().audit) emulator::machine().audit->finish();
  });
  pthread_atfork(nullptr, nullptr, [] {
    if (emulator::machine().audit) emulator::machine().audit->counts_.clear();
  });
}

Audit::~Audit() { machine_.sanitizer.shadow_limit = Shadow::kUsualLimit; }

uint64_t Audit::run(const Program& program, const Launch& launch) {
  kernel_ = program.name;
  launched.insert(kernel_);
  ++launches_so_far_;
  launch_.clear();
  // Python's users know a launch by its test.
  if (program.function->name.starts_with("_Z")) {
    launch_ =
        "; in launch " + std::to_string(launches_so_far_) + ", of " + describe(program, launch);
  }
  reachable_ = allocations_among(program, launch, machine_.memory);
  machine_.coverage.take();
  machine_.sanitizer.shadow_limit =
      std::max(Shadow::kUsualLimit, kShadowPerByte * reachable_bytes());
  machine_.sanitizer.begin_run();
  // A process that is killed has then logged at least half of its launches.
  if (std::has_single_bit(++counts_[{operation, kernel_}].all)) flush();
  before_.clear();
  if (const Footprint* known = repeats_.begin(program, launch, machine_.memory, reachable_)) {
    machine_.sanitizer.footprint = *known;
    log({AuditEvent::kRepeated});
    kernel_.clear();
    return 0;
  }
  const int64_t earlier_faults = faults;
  const uint64_t executed =
      launches_.run(machine_, program, launch, allowance(),
                    [this](const Suspect& suspect) { return is_open(suspect); });
  if (std::exchange(machine_.sanitizer.shadow_full, false))
    log({AuditEvent::kUnchecked, kernel_ + " touches more memory than the race checker can hold"});
  const std::optional<Fault> stray = machine_.sanitizer.stray;
  if (!machine_.sanitizer.suspects.empty() && !stray) decide_suspects(program, launch);
  if (stray) {
    Fault fault = *stray;
    fault.reword(kernel_ + ": " + fault.what());
    note(fault);
  }
  machine_.backlog.note_cost(executed);
  if (faults == earlier_faults)
    repeats_.note_clean(program, machine_.memory, machine_.sanitizer.footprint, executed);
  kernel_.clear();
  return executed;
}

void Audit::note_library_call(const std::string& function) {
  if (std::has_single_bit(++counts_[{operation, function}].all)) flush();
}

std::string Audit::key_of(const AuditEvent& event) {
  return event.what + event.operation + event.kernel +
         (event.source.empty() && event.kernel.empty() ? event.message : event.source);
}

std::string Audit::key_of(const Suspect& suspect) const {
  return kernel_ + suspect.source + suspect.other_source;
}

bool Audit::is_open(const Suspect& suspect) const {
  return !suspect.weak && !seen_.contains(key_of(suspect));
}

uint64_t Audit::reachable_bytes() const {
  uint64_t bytes = 0;
  for (const uint64_t start : std::set(reachable_.begin(), reachable_.end()))
    bytes += machine_.memory.find(start)->end - start;
  return bytes;
}

Allowance Audit::allowance() const { return {machine_.profile.launch_budget, reachable_bytes()}; }

// Repeats the launch with each suspect's other outcome, and leaves memory as the first run did.
void Audit::decide_suspects(const Program& program, const Launch& launch) {
  Sanitizer& sanitizer = machine_.sanitizer;
  std::vector<Suspect> suspects;
  for (const Suspect& suspect : sanitizer.suspects) {
    if (is_open(suspect)) {
      const uint64_t count = suspect.hold ? ++holds_[key_of(suspect)] : 0;
      if (count <= kFirstHolds || std::has_single_bit(count)) suspects.push_back(suspect);
    } else if (!suspect.weak && suspect.kind != Suspicion::uninitialized) {
      ++faults;
    }
  }
  if (suspects.empty()) return;

  const std::deque<Snapshot::Piece>& pieces = before_.pieces();
  std::vector<std::vector<std::byte>> after;
  after.reserve(pieces.size());
  for (const Snapshot::Piece& piece : pieces)
    after.emplace_back(piece.memory.begin(), piece.memory.end());
  const uint64_t turns = sanitizer.contention.turns;
  const Footprint footprint = sanitizer.footprint;
  const std::byte* changed = nullptr;
  const auto departs = [&](const Experiment& experiment) {
    before_.restore();
    sanitizer.begin_run(experiment);
    try {
      LongLaunches::run_plainly(machine_, program, launch, allowance());
    } catch (const Fault& fault) {
      return !experiment.hold || fault.kind != FaultKind::too_long;
    }
    // Nothing says that another order of tickets gives worse results.
    if (experiment.hold && sanitizer.contention.turns != turns) return false;
    // An experiment may write where the first run did not.
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::span<const std::byte> now = pieces[i].memory;
      const std::span first(i < after.size() ? after[i].data() : pieces[i].before, now.size());
      if (agree_within_rounding(first, now, program.types)) continue;
      changed = &*std::ranges::mismatch(now, first).in1;
      return true;
    }
    return false;
  };
  while (const auto found = Confirmation(suspects, kOtherFill, false, departs).culprit()) {
    const Suspect& culprit = suspects[*found];
    const AuditEvent event{name_of(kind_of(culprit.kind)), culprit.message, culprit.source,
                           culprit.other_source};
    if (log(event) && culprit.kind == Suspicion::uninitialized) note_unwritten(event, changed);
    faults += culprit.kind != Suspicion::uninitialized ? 1 : 0;
    seen_.insert(key_of(culprit));
    // One race is enough for a launch, since the others mostly follow from it.
    if (!culprit.reversals.empty() || culprit.hold) break;
    std::erase_if(suspects, [&](const Suspect& suspect) { return !is_open(suspect); });
  }
  sanitizer.footprint = footprint;
  before_.restore();
  for (size_t i = 0; i < after.size(); ++i) std::ranges::copy(after[i], pieces[i].memory.begin());
}

// Padding may well be computed from padding. It is a finding once the host is given such a byte.
void Audit::note_unwritten(AuditEvent event, const std::byte* changed) {
  if (!operation.empty() || changed == nullptr) return;
  event.message += launch_ + "; what it has computed from that is then copied to the host";
  event.kernel = kernel_;
  event.access = AuditEvent::kReachesHost;
  unwritten_.emplace(std::bit_cast<uint64_t>(changed), std::move(event));
}

void Audit::spoil(const std::vector<uint64_t>& allocations) {
  for (const uint64_t start : allocations) {
    if (Range* range = machine_.memory.find(start)) range->spoiled = true;
  }
}

void Audit::note_work(const Footprint& footprint) {
  const auto is_spoiled = [&](const Extent& extent) {
    const Range* range = machine_.memory.find(extent.allocation);
    return !extent.writes && range != nullptr && range->spoiled;
  };
  const bool spoils = std::ranges::any_of(footprint, is_spoiled);
  for (const Extent& extent : footprint) {
    Range* range = machine_.memory.find(extent.allocation);
    if (range == nullptr || !extent.writes) continue;
    range->spoiled |= spoils;
    const Run old = range->written;
    range->written = old.begin == old.end
                         ? Run{extent.begin, extent.end}
                         : Run{std::min(old.begin, extent.begin), std::max(old.end, extent.end)};
  }
}

void Audit::note_copy(Run source, bool to_host) {
  auto entry = unwritten_.lower_bound(source.begin);
  for (; entry != unwritten_.end() && entry->first < source.end; entry = unwritten_.erase(entry)) {
    if (to_host) write(in_context(entry->second));
  }
}

void Audit::note(const Fault& fault) {
  ++faults;
  const std::optional<Kind> kind = kind_of(fault.kind);
  const AuditEvent event{kind ? name_of(*kind) : AuditEvent::kUnsupported, fault.what(),
                         fault.source, fault.other_source,
                         !fault.writes ? "" : (*fault.writes ? "write" : "read")};
  const bool is_new = log(
      fault.kind == FaultKind::too_long ? AuditEvent{AuditEvent::kUnchecked, fault.what()} : event);
  if (is_new && fault.kind == FaultKind::launch) refusal_ = in_context(event);
  if (!kind && !kernel_.empty()) spoil(reachable_);
  kernel_.clear();
}

void Audit::forgive_refusal() {
  if (!refusal_) return;
  AuditEvent event = *std::exchange(refusal_, std::nullopt);
  seen_.erase(key_of(event));
  event.what = AuditEvent::kHandled;
  write(event);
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

void Audit::finish() {
  machine_.streams.host_memory.lift_guards();
  flush();
  for (const std::string& name : machine_.backlog.names()) {
    if (launched.contains(name)) log({.what = AuditEvent::kRepeated, .kernel = name});
  }
}

AuditEvent Audit::in_context(AuditEvent event) const {
  const char* test = std::getenv("PYTEST_CURRENT_TEST");
  event.operation = operation;
  if (event.kernel.empty()) event.kernel = kernel_;
  event.phase = backward ? "backward" : "forward";
  event.test = test != nullptr ? test : program_invocation_short_name;
  return event;
}

// Once for each place. Returns whether it is news, and the kernel's own fault.
bool Audit::log(AuditEvent event) {
  event = in_context(std::move(event));
  const bool is_finding = from_name<Kind>(event.what).has_value();
  const auto is_spoiled = [&](uint64_t start) {
    const Range* range = machine_.memory.find(start);
    return range != nullptr && range->spoiled;
  };
  const bool follows =
      is_finding && !kernel_.empty() && std::ranges::any_of(reachable_, is_spoiled);
  if (follows) {
    event.what = AuditEvent::kUnsupported;
    event.message = "an earlier launch, whose results " + kernel_ + " uses";
  }
  if (!seen_.insert(key_of(event)).second) return false;
  if (is_finding && !follows && !kernel_.empty()) event.message += launch_;
  write(event);
  return !follows;
}

void Audit::write(const AuditEvent& event) const {
  std::string text;
  for (const auto field : kAuditFields) text += (event.*field).substr(0, kMaxFieldBytes) + '\0';
  const int folder = open(folder_.c_str(), O_PATH | O_CLOEXEC);
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  const sockaddr_un address = audit_socket_in(folder);
  // Nothing that has gone wrong may be lost in silence.
  if (TEMP_FAILURE_RETRY(
          connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address))) != 0 ||
      TEMP_FAILURE_RETRY(send(connection, text.data(), text.size(), MSG_NOSIGNAL)) < 0) {
    std::perror("fusecheck: cannot reach the audit");
    if (event.what != AuditEvent::kRan) _exit(EXIT_FAILURE);
  }
  close(connection);
  close(folder);
}

}  // namespace fusecheck::emulator
