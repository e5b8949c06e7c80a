#include "fuzz/campaign.h"

#include <future>

#include "fuzz/grown_corpus.h"
#include "harness/common/error.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

constexpr int kLooksPerScan = 8;
constexpr int64_t kThriftyFrom = 500;  // cases
constexpr int kMaxDeathsInRow = 5;

class Campaign {
 public:
  Campaign(Space space, std::span<Worker> workers, const CheckOptions& options)
      : workers_(workers),
        options_(options),
        state_(std::move(space), workers, options),
        corpus_(state_.space, options.archive) {}

  TargetRecord run(const Watcher& watcher) && {
    state_.survey(workers_[0]);
    sweep_.emplace(state_.space, options_.seed, options_.cases, options_.seconds);
    for (const Case& subject : options_.stored)
      run_case(workers_[0], subject, GrownCorpus::kNoGuide, true);
    corpus_.look_for_files();
    std::vector<std::future<void>> jobs(workers_.size());
    for (size_t job = 0; job < jobs.size(); ++job)
      jobs[job] = std::async(std::launch::async, [this, job] { or_stop([&] { work(job); }); });
    int looks = 0;
    or_stop([&] {
      watch(jobs, [&] {
        if (++looks % kLooksPerScan == 0) corpus_.look_for_files();
        watcher(look());
      });
    });
    return look();
  }

 private:
  // Whichever thread fails, the others end too.
  template <class F>
  void or_stop(F action) {
    try {
      action();
    } catch (...) {
      stopped_ = true;
      throw;
    }
  }

  TargetRecord look() {
    TargetRecord grown;
    const int64_t features = corpus_.describe(grown);
    TargetRecord record = state_.look([&](TargetRecord& kept) {
      add_moment(kept.reach, {kept.seconds, kept.cases, features,
                              count_lines(launched_lines(kept.reach)).reached});
    });
    record.reach.kept_cases = grown.reach.kept_cases;
    record.notes.insert(record.notes.end(), grown.notes.begin(), grown.notes.end());
    const std::scoped_lock lock(mutex_);
    sweep_->describe(record.account);
    return record;
  }

  bool done() const {
    return stopped_ || state_.out_of_time() || state_.has_result() || state_.has_counted_enough();
  }

  void work(size_t job) {
    for (int deaths = 0; !done(); ++deaths) {
      if (deaths == kMaxDeathsInRow) throw InputError("libFuzzer's process keeps dying");
      if (follow_guide(job) > 0) deaths = 0;
    }
  }

  // Until the campaign or the guide ends. Returns how many cases the guide has proposed.
  int64_t follow_guide(size_t job) {
    Worker& worker = workers_[job];
    std::optional<Guide> guide;
    size_t name = 0;  // a new guide has seen none of this job's entries
    size_t cursor = 0;
    Feedback feedback;
    int64_t proposed = 0;
    while (!done()) {
      if (const std::optional<Case> stored = corpus_.next_stored()) {
        run_case(worker, *stored, GrownCorpus::kNoGuide, true);
        continue;
      }
      // The sweep's cases are too costly to keep and to mutate.
      if (const std::optional<Planned> step = next_step()) run_planned(worker, *step);
      if (done()) break;
      if (!guide) {
        name = ++guides_;
        // A resumed campaign must not repeat the last one's cases.
        guide.emplace(state_.space, mix(mix(options_.seed, job), run_so_far_));
      }
      feedback.entries = corpus_.entries_for(name, cursor);
      const std::optional<Case> subject = guide->next(feedback);
      if (!subject) break;
      ++proposed;
      feedback = run_case(worker, *subject, name, false);
    }
    return proposed;
  }

  std::optional<Planned> next_step() {
    const int64_t judged = state_.counted();
    const std::scoped_lock lock(mutex_);
    return sweep_->next(judged);
  }

  // Nothing if the case would only repeat a crash or a hang.
  std::optional<Attempt> run_planned(Worker& worker, Planned planned, bool stored = false) {
    planned.known_steady = state_.triage.known_steady(planned.subject);
    std::optional<Attempt> attempt;
    if (!state_.triage.would_repeat(planned.subject))
      attempt =
          state_.run(worker, planned, {.traced = true, .thrifty = ++run_so_far_ > kThriftyFrom});
    if (stored) {
      if (attempt) state_.commit_stored(worker, *attempt);
      return attempt;
    }
    {
      const std::scoped_lock lock(mutex_);
      sweep_->observe(planned, attempt ? &*attempt : nullptr);
    }
    state_.commit(worker, planned, attempt ? &*attempt : nullptr);
    return attempt;
  }

  Feedback run_case(Worker& worker, const Case& generated, size_t guide, bool stored) {
    std::optional<Attempt> attempt = run_planned(worker, {generated}, stored);
    if (!attempt) return {};
    Features features = features_of(attempt->subject, attempt->outcome);
    // The guide does not know the case that a declined one was turned into.
    const bool steered = !attempt->declined.empty();
    corpus_.offer(attempt->subject, features, steered ? GrownCorpus::kNoGuide : guide, stored);
    if (steered) return {};
    return {std::move(features), std::move(attempt->outcome.trace.comparisons)};
  }

  std::span<Worker> workers_;
  const CheckOptions& options_;
  SearchState state_;
  GrownCorpus corpus_;
  std::atomic<bool> stopped_ = false;
  std::atomic<int64_t> run_so_far_ = 0;  // cases, with the stored ones
  std::atomic<size_t> guides_ = 0;
  std::mutex mutex_;  // for the sweep
  std::optional<Sweep> sweep_;
};

}  // namespace

TargetRecord run_campaign(Space space, std::span<Worker> workers, const CheckOptions& options,
                          const Watcher& watcher) {
  return Campaign(std::move(space), workers, options).run(watcher);
}

}  // namespace fusecheck
