#include "harness/emulator/long_launch.h"

#include <future>

#include "harness/emulator/checkers/visited.h"
#include "harness/emulator/machine.h"

namespace fusecheck::emulator {
namespace {

// Warp instructions that run before any guess is made, which take about a millisecond.
constexpr uint64_t kPlainInstructions = 20'000;
// Neighbouring blocks touch neighbouring memory, so each core takes long runs of them.
constexpr uint64_t kTurnsPerCore = 4;
// A batch ends once its shadow is so large. The next takes the same pages, which are still cached.
constexpr uint64_t kBatchShadowBytes = uint64_t{512} << 10U;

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
          const Allowance& allowance, const IsOpen& is_open)
      : owner_(owner),
        machine_(machine),
        program_(program),
        launch_(launch),
        allowance_(allowance),
        is_open_(is_open) {}

  // Nothing if the launch must be run again.
  std::optional<uint64_t> run() {
    try {
      run_share(machine_.sanitizer, machine_.coverage);
    } catch (const Fault&) {
      if (!inputs_) throw;
    }
    if (!inputs_) return executed_;
    for (std::future<void>& helper : running_) {
      try {
        helper.get();
      } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): it has set `failed_`
      }
    }
    if (has_guessed_wrong_) owner_.misjudged_.insert(program_.variant);
    if (failed_) return std::nullopt;
    machine_.sanitizer.footprint = std::move(footprint_);
    machine_.sanitizer.suspects = std::move(closed_);
    return executed_;
  }

 private:
  // One core's place in the launch.
  struct Share {
    Sanitizer& sanitizer;
    Profile profile;
    uint64_t next = 0;  // of the clusters that it has taken
    uint64_t end = 0;
    uint64_t counted = 0;  // instructions of this batch that are in `executed_`
    bool has_more = true;
  };

  bool has_news(const Sanitizer& sanitizer) const {
    return sanitizer.shadow_full || sanitizer.stray || !sanitizer.input_writers.empty() ||
           std::ranges::any_of(sanitizer.suspects, is_open_);
  }

  std::optional<uint64_t> next_cluster(Share& share, uint64_t clusters, uint64_t executed) {
    if (!inputs_ && executed > kPlainInstructions && taken_ + 1 < clusters &&
        !has_news(share.sanitizer)) {
      inputs_.emplace(machine_.memory, share.sanitizer);
      start_helpers();
    }
    if (inputs_ && (failed_ || share.sanitizer.shadow().bytes() > kBatchShadowBytes))
      return std::nullopt;
    if (share.next == share.end) {
      if (inputs_ && has_news(share.sanitizer)) failed_ = true;
      const uint64_t left = clusters - std::min(taken_.load(), clusters);
      const uint64_t count =
          inputs_ ? std::max<uint64_t>(left / (kTurnsPerCore * owner_.cores_), 1) : 1;
      share.next = taken_.fetch_add(count);
      share.end = share.next + count;
    }
    share.has_more = share.next < clusters;
    if (!share.has_more) return std::nullopt;
    const uint64_t all = executed_ += executed - std::exchange(share.counted, executed);
    share.profile.launch_budget = executed + allowance_.for_next(all, started_++, clusters);
    return share.next++;
  }

  void run_share(Sanitizer& sanitizer, Coverage& coverage) {
    Share share{sanitizer, machine_.profile};
    const NextCluster next = std::bind_front(&Attempt::next_cluster, this, std::ref(share));
    try {
      while (true) {
        const uint64_t executed =
            run_grid(program_, launch_, machine_.memory, share.profile, sanitizer, coverage, next);
        executed_ += executed - std::exchange(share.counted, 0);
        if (inputs_) end_batch(sanitizer);
        if (failed_ || !share.has_more) break;
        sanitizer.begin_run();
      }
    } catch (...) {
      failed_ = true;
      if (!sanitizer.input_writers.empty()) has_guessed_wrong_ = true;
      throw;
    }
  }

  void end_batch(const Sanitizer& sanitizer) {
    const std::scoped_lock lock(mutex_);
    if (!sanitizer.input_writers.empty() || !visited_.add(sanitizer.shadow(), machine_.memory))
      has_guessed_wrong_ = true;
    if (has_guessed_wrong_ || has_news(sanitizer)) failed_ = true;
    for (const Extent& extent : sanitizer.footprint) add_extent(footprint_, extent);
    if (closed_.empty()) closed_ = sanitizer.suspects;
  }

  void start_helpers() {
    owner_.helpers_.resize(owner_.cores_ - 1);
    for (Sanitizer& helper : owner_.helpers_) {
      helper.run = machine_.sanitizer.run;
      helper.snapshot = machine_.sanitizer.snapshot;
      helper.forgives = machine_.sanitizer.forgives;
      helper.shadow_full = false;
      helper.shadow_limit = machine_.sanitizer.shadow_limit;
      running_.push_back(std::async(std::launch::async, [this, &helper] {
        helper.begin_run();
        Coverage coverage;
        coverage.watch_loops(program_);
        run_share(helper, coverage);
      }));
    }
  }

  LongLaunches& owner_;
  Machine& machine_;
  const Program& program_;
  const Launch& launch_;
  const Allowance& allowance_;
  const IsOpen& is_open_;
  std::optional<AssumedInputs> inputs_;  // once the guesses are made
  std::atomic<uint64_t> taken_ = 0;      // clusters
  std::atomic<uint64_t> started_ = 0;
  std::atomic<uint64_t> executed_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> has_guessed_wrong_ = false;
  std::mutex mutex_;  // for what the batches that have ended leave
  Visited visited_;
  Footprint footprint_;
  std::vector<Suspect> closed_;  // some that have been decided before
  std::vector<std::future<void>> running_;
};

uint64_t LongLaunches::run(Machine& machine, const Program& program, const Launch& launch,
                           const Allowance& allowance, const IsOpen& is_open) {
  Sanitizer& sanitizer = machine.sanitizer;
  if (!launch.cooperative && !program.orders_blocks && !misjudged_.contains(program.variant)) {
    if (const auto executed = Attempt(*this, machine, program, launch, allowance, is_open).run())
      return *executed;
    sanitizer.snapshot->restore();
    sanitizer.shadow_full = false;
    sanitizer.begin_run();
  }
  return run_plainly(machine, program, launch, allowance);
}

uint64_t LongLaunches::run_plainly(Machine& machine, const Program& program, const Launch& launch,
                                   const Allowance& allowance) {
  Profile profile = machine.profile;
  uint64_t started = 0;
  const auto next = [&](uint64_t clusters, uint64_t executed) {
    if (started < clusters)
      profile.launch_budget = executed + allowance.for_next(executed, started, clusters);
    return std::optional(started++);
  };
  return run_grid(program, launch, machine.memory, profile, machine.sanitizer, machine.coverage,
                  next);
}

}  // namespace fusecheck::emulator
