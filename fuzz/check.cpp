#include "fuzz/check.h"

#include <atomic>

#include "fuzz/compile_ahead.h"
#include "fuzz/schedule.h"

namespace fusecheck {
namespace {

class Search {
 public:
  Search(Space space, std::span<Worker> workers, const CheckOptions& options)
      : workers_(workers), options_(options), state_(std::move(space), workers, options) {}

  TargetRecord run(const Watcher& watcher) && {
    std::future<void> job = std::async(std::launch::async, [this] { search(); });
    watch({&job, 1}, [&] {
      if (watcher) watcher(state_.look());
    });
    return state_.look([&](TargetRecord& record) {
      schedule_->sweep().describe(record.account);
      if (options_.interrupted != nullptr && *options_.interrupted)
        record.cut_short = "it was interrupted";
    });
  }

 private:
  void search() {
    state_.survey(workers_[0]);
    schedule_.emplace(state_.space, options_.seed, options_.cases, options_.seconds);
    Runner runner = state_.runner(workers_[0]);
    for (const Case& stored : options_.stored) {
      Attempt attempt{stored};
      attempt.outcome = runner.run(attempt.subject);
      state_.commit_stored(workers_[0], attempt);
    }
    while (!satisfied() && !state_.out_of_time()) {
      std::vector<Planned> round =
          schedule_->next_round(state_.counted(), !state_.has_counted_enough());
      for (Planned& planned : round)
        planned.known_steady = state_.triage.known_steady(planned.subject);
      for (size_t done = 0; done < round.size() && !satisfied() && !state_.out_of_time();) {
        if (done == 0 || !ahead_) compile_ahead(round);
        done += run_batch(round, done);
      }
    }
    ahead_.reset();
  }

  bool satisfied() const {
    return state_.has_result() ||
           (state_.has_counted_enough() && (!options_.in_full || schedule_->sweep().finished()));
  }

  void compile_ahead(const std::vector<Planned>& round) {
    if (!schedule_->has_compiled() || !options_.spare_workers) return;
    if (!ahead_) ahead_.emplace(options_.spare_workers(), state_.space);
    std::vector<Case> cases;
    cases.reserve(round.size());
    for (const Planned& planned : round) cases.push_back(planned.subject);
    const size_t variations = std::ranges::count_if(round, &Planned::variation);
    ahead_->begin_round(std::move(cases), variations, schedule_->upcoming());
  }

  // Runs some of the round's cases from `first` on, and returns how many.
  size_t run_batch(const std::vector<Planned>& round, size_t first) {
    size_t size = workers_.size() == 1 ? 1 : round.size() - first;
    if (options_.cases && !options_.in_full)
      size = std::min<size_t>(size, *options_.cases - state_.counted() + workers_.size() - 1);
    const std::span batch = std::span(round).subspan(first, size);
    std::vector<std::optional<Attempt>> attempts(size);
    std::atomic<size_t> next = 0;
    std::atomic<bool> costly = false;  // a crash or a hang is cheap only once it is known
    on_each(workers_, [&](Worker& worker) {
      for (size_t i = next++; i < size && !costly; i = next++) {
        if (state_.triage.would_repeat(batch[i].subject)) continue;
        if (ahead_) ahead_->reach(first + i + 2);
        attempts[i] = state_.run(worker, batch[i], {.traced = options_.traced});
        if (std::ranges::any_of(attempts[i]->outcome.symptoms, &Symptom::costly)) costly = true;
      }
    });
    // Results count in order, and as if each had waited for those before it.
    size_t done = 0;
    for (; done < size && !satisfied(); ++done) {
      const bool skipped = state_.triage.would_repeat(batch[done].subject);
      if (!skipped && !attempts[done]) break;
      const Attempt* attempt = skipped ? nullptr : &*attempts[done];
      schedule_->observe(batch[done], attempt);
      state_.commit(workers_[0], batch[done], attempt);
    }
    return done;
  }

  std::span<Worker> workers_;
  const CheckOptions& options_;
  SearchState state_;
  std::optional<Schedule> schedule_;
  std::optional<CompileAhead> ahead_;
};

}  // namespace

TargetRecord check(Space space, std::span<Worker> workers, const CheckOptions& options,
                   const Watcher& watcher) {
  return Search(std::move(space), workers, options).run(watcher);
}

TargetRecord replay(Runner& runner, Case subject, std::string& log) {
  const Stopwatch clock;
  const Outcome outcome = runner.run(subject, {.digest = true});
  log = outcome.log;
  TargetRecord record = new_record(runner.space());
  record.input_digest = outcome.input_digest;
  count(record, outcome);
  for (const Symptom& symptom : outcome.symptoms) {
    record.findings.push_back({.symptom = symptom,
                               .subject = subject,
                               .warning = is_warning(symptom, subject, runner.strict())});
  }
  record.seconds = clock.seconds();
  decide(record);
  return record;
}

}  // namespace fusecheck
