#include "harness/emulator/long_launch.h"

#include <future>

#include "harness/emulator/machine.h"

namespace fusecheck::emulator {
namespace {

// Warp instructions that run before any guess is made, which take about a millisecond.
constexpr uint64_t kPlainInstructions = 20'000;
// Neighbouring blocks touch neighbouring memory, so each core takes long runs of them.
constexpr uint64_t kTurnsPerCore = 4;

}  // namespace

// While it lives, the allocations that a launch has so far read and not written are read-only.
class AssumedInputs {
 public:
  AssumedInputs(AddressMap& memory, const Sanitizer& sanitizer) {
    for (const Extent& extent : sanitizer.footprint) {
      Range* range = memory.find(extent.allocation);
      if (!range->read_only && !sanitizer.snapshot->has_piece_of(*range)) {
        range->read_only = true;
        ranges_.push_back(range);
      }
    }
  }
  ~AssumedInputs() {
    for (Range* range : ranges_) range->read_only = false;
  }
  AssumedInputs(const AssumedInputs&) = delete;
  AssumedInputs& operator=(const AssumedInputs&) = delete;

 private:
  std::vector<Range*> ranges_;
};

class LongLaunches::Attempt {
 public:
  Attempt(LongLaunches& owner, Machine& machine, const Program& program, const Launch& launch,
          const IsOpen& is_open)
      : owner_(owner), machine_(machine), program_(program), launch_(launch), is_open_(is_open) {}

  // Nothing if the launch must be run again.
  std::optional<uint64_t> run() {
    uint64_t executed = 0;
    try {
      executed = run_share(machine_.sanitizer, machine_.coverage, plainly_at_first());
    } catch (const Fault&) {
      if (!inputs_) throw;
    }
    if (!inputs_) return executed;
    for (std::future<uint64_t>& helper : running_) {
      try {
        executed += helper.get();
      } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): it has set `failed_`
      }
    }
    if (has_guessed_wrong()) owner_.misjudged_.insert(program_.variant);
    if (failed_ || owner_.misjudged_.contains(program_.variant) ||
        executed > machine_.profile.launch_budget)
      return std::nullopt;
    for (const Sanitizer& helper : owner_.helpers_) {
      for (const Extent& extent : helper.footprint)
        add_extent(machine_.sanitizer.footprint, extent);
    }
    return executed;
  }

 private:
  bool has_news(const Sanitizer& sanitizer) const {
    return sanitizer.shadow_full || sanitizer.stray || !sanitizer.input_writers.empty() ||
           std::ranges::any_of(sanitizer.suspects, is_open_);
  }

  NextCluster plainly_at_first() {
    return [this, later = in_turns(machine_.sanitizer)](uint64_t clusters, uint64_t executed) {
      if (!inputs_ && executed > kPlainInstructions && taken_ + 1 < clusters &&
          !has_news(machine_.sanitizer)) {
        inputs_.emplace(machine_.memory, machine_.sanitizer);
        start_helpers();
      }
      return inputs_ ? later(clusters, executed) : std::optional(taken_++);
    };
  }

  NextCluster in_turns(const Sanitizer& sanitizer) {
    return [this, &sanitizer, next = uint64_t{0}, end = uint64_t{0}](uint64_t clusters,
                                                                     uint64_t) mutable {
      if (next == end) {
        if (has_news(sanitizer)) failed_ = true;
        const uint64_t left = clusters - std::min(taken_.load(), clusters);
        const uint64_t count = std::max<uint64_t>(left / (kTurnsPerCore * owner_.cores_), 1);
        next = taken_.fetch_add(count);
        end = next + count;
      }
      return failed_ ? std::nullopt : std::optional(next++);
    };
  }

  uint64_t run_share(Sanitizer& sanitizer, Coverage& coverage, const NextCluster& next) {
    try {
      const uint64_t executed =
          run_grid(program_, launch_, machine_.memory, machine_.profile, sanitizer, coverage, next);
      if (has_news(sanitizer)) failed_ = true;
      return executed;
    } catch (...) {
      failed_ = true;
      throw;
    }
  }

  void start_helpers() {
    owner_.helpers_.resize(owner_.cores_ - 1);
    for (Sanitizer& helper : owner_.helpers_) {
      running_.push_back(std::async(std::launch::async, [this, &helper] {
        helper.begin_run();
        helper.run = machine_.sanitizer.run;
        helper.snapshot = machine_.sanitizer.snapshot;
        helper.forgives = machine_.sanitizer.forgives;
        helper.shadow_full = false;
        Coverage coverage;
        coverage.watch_loops(program_);
        return run_share(helper, coverage, in_turns(helper));
      }));
    }
  }

  bool has_guessed_wrong() const {
    std::vector<const Sanitizer*> all{&machine_.sanitizer};
    for (const Sanitizer& helper : owner_.helpers_) all.push_back(&helper);
    for (auto one = all.begin(); one != all.end(); ++one) {
      const auto conflicts = [&](const Sanitizer* other) {
        return (*one)->shadow().conflicts_with(other->shadow());
      };
      if (!(*one)->input_writers.empty() || std::any_of(all.begin(), one, conflicts)) return true;
    }
    return false;
  }

  LongLaunches& owner_;
  Machine& machine_;
  const Program& program_;
  const Launch& launch_;
  const IsOpen& is_open_;
  std::optional<AssumedInputs> inputs_;  // once the guesses are made
  std::atomic<uint64_t> taken_ = 0;      // clusters
  std::atomic<bool> failed_ = false;
  std::vector<std::future<uint64_t>> running_;
};

uint64_t LongLaunches::run(Machine& machine, const Program& program, const Launch& launch,
                           const IsOpen& is_open) {
  Sanitizer& sanitizer = machine.sanitizer;
  if (!launch.cooperative && !program.orders_blocks && !misjudged_.contains(program.variant)) {
    if (const auto executed = Attempt(*this, machine, program, launch, is_open).run())
      return *executed;
    sanitizer.snapshot->restore();
    sanitizer.shadow_full = false;
    sanitizer.begin_run();
  }
  return run_grid(program, launch, machine.memory, machine.profile, sanitizer, machine.coverage);
}

}  // namespace fusecheck::emulator
