#include "fuzz/campaign.h"

#include <future>

#include "fuzz/grown_corpus.h"
#include "fuzz/survey.h"
#include "harness/common/error.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

constexpr std::chrono::milliseconds kBetweenLooks{250};
constexpr int kLooksPerScan = 8;
constexpr int64_t kThriftyFrom = 500;  // cases
constexpr int kMaxDeathsInRow = 5;

class Campaign {
 public:
  Campaign(Space space, std::span<Worker> workers, const CheckOptions& options)
      : space_(std::move(space)),
        workers_(workers),
        options_(options),
        triage_(space_, options.strict, options.archive),
        corpus_(space_, options.archive),
        record_(new_record(space_)) {}

  TargetRecord run(const Watcher& watcher) && {
    warm_up();
    clock_ = {};
    Runner runner(workers_[0], space_, options_.strict);
    survey(runner, space_);
    for (const Case& subject : options_.stored)
      run_case(runner, subject, GrownCorpus::kNoGuide, true);
    corpus_.look_for_files();
    std::vector<std::future<void>> jobs(workers_.size());
    for (size_t job = 0; job < jobs.size(); ++job)
      jobs[job] = std::async(std::launch::async, [this, job] { or_stop([&] { work(job); }); });
    or_stop([&] { watch(jobs, watcher); });
    for (std::future<void>& job : jobs) job.get();
    return look();
  }

 private:
  // The time is for the search, and not for starting processes and devices.
  void warm_up() {
    on_each(workers_, [&](Worker& worker) {
      worker.targets();
      Case simplest = simplest_case(space_);
      Runner(worker, space_, false).run(simplest, {.survey = true});
    });
  }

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

  void watch(std::vector<std::future<void>>& jobs, const Watcher& watcher) {
    int looks = 0;
    for (std::future<void>& job : jobs) {
      while (job.wait_for(kBetweenLooks) == std::future_status::timeout) {
        if (++looks % kLooksPerScan == 0) corpus_.look_for_files();
        if (!watcher(look())) stopped_ = true;
      }
    }
  }

  TargetRecord look() {
    const std::scoped_lock lock(mutex_);
    record_.seconds = clock_.seconds();
    TargetRecord record = record_;
    add_moment(record_.reach, {record.seconds, record.cases, corpus_.describe(record),
                               count_lines(launched_lines(record.reach)).reached});
    record.reach.timeline = record_.reach.timeline;
    record.findings = triage_.findings();
    conclude(record, options_);
    return record;
  }

  bool done() {
    const std::scoped_lock lock(mutex_);
    return stopped_ || options_.is_late(clock_.seconds()) ||
           options_.is_met(record_.cases, unjudged_in_row_, triage_);
  }

  void work(size_t job) {
    Runner runner(workers_[job], space_, options_.strict);
    for (int deaths = 0; !done(); ++deaths) {
      if (deaths == kMaxDeathsInRow) throw InputError("libFuzzer's process keeps dying");
      if (follow_guide(runner, job) > 0) deaths = 0;
    }
  }

  // Until the campaign or the guide ends. Returns how many cases the guide has proposed.
  int64_t follow_guide(Runner& runner, size_t job) {
    std::optional<Guide> guide;
    size_t name = 0;  // a new guide has seen none of this job's entries
    size_t cursor = 0;
    Feedback feedback;
    int64_t proposed = 0;
    while (!done()) {
      if (const std::optional<Case> stored = corpus_.next_stored()) {
        run_case(runner, *stored, GrownCorpus::kNoGuide, true);
        continue;
      }
      if (!guide) {
        const std::scoped_lock lock(mutex_);
        name = ++guides_;
        // A resumed campaign must not repeat the last one's cases.
        guide.emplace(space_, mix(mix(options_.seed, job), record_.corpus_cases + record_.cases));
      }
      feedback.entries = corpus_.entries_for(name, cursor);
      const std::optional<Case> subject = guide->next(feedback);
      if (!subject) break;
      ++proposed;
      feedback = run_case(runner, *subject, name, false);
    }
    return proposed;
  }

  Feedback run_case(Runner& runner, const Case& generated, size_t guide, bool stored) {
    if (triage_.would_repeat(generated)) {
      const std::scoped_lock lock(mutex_);
      ++record_.skipped;
      unjudged_in_row_ += stored ? 0 : 1;
      return {};
    }
    Attempt attempt =
        run_steered(runner, generated, {.traced = true, .thrifty = number_ > kThriftyFrom});
    const int64_t number = stored ? 0 : ++number_;
    tally(attempt, stored);
    const double seconds = clock_.seconds();
    for (const Symptom& symptom : attempt.outcome.symptoms)
      triage_.consider(runner, attempt.subject, symptom, number, seconds);
    Features features = features_of(attempt.subject, attempt.outcome);
    // The guide does not know the case that a declined one was turned into.
    const bool steered = !attempt.declined.empty();
    corpus_.offer(attempt.subject, features, steered ? GrownCorpus::kNoGuide : guide, stored);
    if (steered) return {};
    return {std::move(features), std::move(attempt.outcome.trace.comparisons)};
  }

  void tally(const Attempt& attempt, bool stored) {
    const std::scoped_lock lock(mutex_);
    if (stored) return count_stored(record_, attempt.outcome);
    count(record_, attempt);
    unjudged_in_row_ = attempt.outcome.status == Status::judged ? 0 : unjudged_in_row_ + 1;
  }

  Space space_;
  std::span<Worker> workers_;
  const CheckOptions& options_;
  Triage triage_;
  GrownCorpus corpus_;
  Stopwatch clock_;
  std::atomic<bool> stopped_ = false;
  std::atomic<int64_t> number_ = 0;  // cases so far
  std::mutex mutex_;                 // for the rest
  TargetRecord record_;
  int64_t unjudged_in_row_ = 0;
  size_t guides_ = 0;
};

}  // namespace

TargetRecord run_campaign(Space space, std::span<Worker> workers, const CheckOptions& options,
                          const Watcher& watcher) {
  return Campaign(std::move(space), workers, options).run(watcher);
}

}  // namespace fusecheck
