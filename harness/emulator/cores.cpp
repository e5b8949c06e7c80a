#include "harness/emulator/cores.h"

#include <future>

#include "harness/emulator/machine.h"

namespace fusecheck::emulator {
namespace {

// Warp instructions that the calling thread runs alone, which take about a millisecond.
constexpr uint64_t kInstructionsAlone = 20'000;
// Neighbouring blocks touch neighbouring memory, so each core takes long runs of them.
constexpr uint64_t kTurnsPerCore = 4;

// Whether its blocks may depend on their order without any race.
bool needs_order(const Program& program, const Launch& launch) {
  return launch.cooperative || program.prints ||
         std::ranges::any_of(program.code, [](const Instruction& instruction) {
           const Mode& mode = instruction.mode;
           return mode.strong && mode.space != Space::shared && mode.space != Space::cluster;
         });
}

}  // namespace

class Cores::Attempt {
 public:
  Attempt(Cores& cores, Machine& machine, const Program& program, const Launch& launch,
          const IsOpen& is_open)
      : cores_(cores), machine_(machine), program_(program), launch_(launch), is_open_(is_open) {}

  // Nothing if the launch must be run again.
  std::optional<uint64_t> run() {
    uint64_t executed = 0;
    try {
      executed = run_share(machine_.sanitizer, machine_.coverage);
    } catch (const Fault&) {
      if (running_.empty()) throw;
    }
    if (running_.empty()) return executed;
    for (std::future<uint64_t>& helper : running_) {
      try {
        executed += helper.get();
      } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): it has set `failed_`
      }
    }
    if (have_conflict()) cores_.conflicting_.insert(program_.variant);
    if (failed_ || cores_.conflicting_.contains(program_.variant) ||
        executed > machine_.profile.launch_budget)
      return std::nullopt;
    for (const Sanitizer& helper : cores_.helpers_) {
      for (const Extent& extent : helper.footprint)
        add_extent(machine_.sanitizer.footprint, extent);
    }
    return executed;
  }

 private:
  bool has_news(const Sanitizer& sanitizer) const {
    return sanitizer.shadow_full || std::ranges::any_of(sanitizer.suspects, is_open_);
  }

  uint64_t run_share(Sanitizer& sanitizer, Coverage& coverage) {
    const bool is_caller = &sanitizer == &machine_.sanitizer;
    bool alone = is_caller;
    bool stays_alone = false;
    uint64_t next = 0;
    uint64_t end = 0;
    const auto take = [&](uint64_t clusters, uint64_t executed) -> std::optional<uint64_t> {
      if (alone && !stays_alone && executed > kInstructionsAlone && taken_ + 1 < clusters) {
        alone = stays_alone = has_news(sanitizer);
        if (!alone) start_helpers();
      }
      if (alone) return taken_++;
      if (next == end) {
        if (has_news(sanitizer)) failed_ = true;
        const uint64_t left = clusters - std::min(taken_.load(), clusters);
        const uint64_t count = std::max<uint64_t>(left / (kTurnsPerCore * cores_.count_), 1);
        next = taken_.fetch_add(count);
        end = next + count;
      }
      return failed_ ? std::nullopt : std::optional(next++);
    };
    try {
      const uint64_t executed =
          run_grid(program_, launch_, machine_.memory, machine_.profile, sanitizer, coverage, take);
      if (has_news(sanitizer)) failed_ = true;
      return executed;
    } catch (...) {
      failed_ = true;
      throw;
    }
  }

  void start_helpers() {
    cores_.helpers_.resize(cores_.count_ - 1);
    for (Sanitizer& helper : cores_.helpers_) {
      running_.push_back(std::async(std::launch::async, [this, &helper] {
        helper.begin_run();
        helper.run = machine_.sanitizer.run;
        helper.snapshot = machine_.sanitizer.snapshot;
        helper.shadow_full = false;
        Coverage coverage;
        coverage.watch_loops(program_);
        return run_share(helper, coverage);
      }));
    }
  }

  bool have_conflict() const {
    std::vector<const Shadow*> earlier{&machine_.sanitizer.shadow()};
    for (const Sanitizer& helper : cores_.helpers_) {
      if (std::ranges::any_of(
              earlier, [&](const Shadow* other) { return helper.shadow().conflicts_with(*other); }))
        return true;
      earlier.push_back(&helper.shadow());
    }
    return false;
  }

  Cores& cores_;
  Machine& machine_;
  const Program& program_;
  const Launch& launch_;
  const IsOpen& is_open_;
  std::atomic<uint64_t> taken_ = 0;  // clusters
  std::atomic<bool> failed_ = false;
  std::vector<std::future<uint64_t>> running_;
};

uint64_t Cores::run(Machine& machine, const Program& program, const Launch& launch,
                    const IsOpen& is_open) {
  Sanitizer& sanitizer = machine.sanitizer;
  if (count_ > 1 && launch.grid.volume() > 2 && !conflicting_.contains(program.variant) &&
      !needs_order(program, launch)) {
    if (const auto executed = Attempt(*this, machine, program, launch, is_open).run())
      return *executed;
    sanitizer.snapshot->restore();
    sanitizer.shadow_full = false;
    sanitizer.begin_run();
  }
  return run_grid(program, launch, machine.memory, machine.profile, sanitizer, machine.coverage);
}

}  // namespace fusecheck::emulator
