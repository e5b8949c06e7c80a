#include "fuzz/search_state.h"

#include "fuzz/survey.h"

namespace fusecheck {
namespace {

constexpr int64_t kEnoughCases = 20;        // for a pass, unless fewer were asked for
constexpr int64_t kMaxUnjudgedInRow = 500;  // then a search gives up
// Of the run's time, for one case of the sweep or one run of the reference.
constexpr double kShareForOneCase = 0.25;
constexpr double kMostSweepSeconds = 30;
constexpr double kMostDrySeconds = 4;
constexpr std::chrono::milliseconds kBetweenLooks{250};

}  // namespace

void conclude(TargetRecord& record, const CheckOptions& options) {
  record.enough = std::min(options.cases.value_or(kEnoughCases), kEnoughCases);
  record.account.ended_as_asked =
      !options.in_full && options.cases && record.cases >= *options.cases;
  decide(record);
}

SearchState::SearchState(Space searched, std::span<Worker> workers, const CheckOptions& options)
    : space(std::move(searched)),
      triage(space, options.strict, options.archive, options.seconds, options.announce),
      options_(options),
      record_(new_record(space)) {
  record_.account = open_account(space);
  on_each(workers, [&](Worker& worker) {
    worker.run({.watched = true}, {.deadline = Deadline(kForever, options.interrupted)});
  });
  const double seconds = options.seconds.value_or(kForever);
  clock_ = {};
  limits_ = {.deadline = Deadline(seconds, options.interrupted),
             .reference_seconds = kShareForOneCase * seconds};
}

void SearchState::survey(Worker& worker) {
  Runner surveyor = runner(worker);
  const std::optional<Outcome> stopped = fusecheck::survey(surveyor, space);
  const std::scoped_lock lock(mutex_);
  if (stopped) note_stop(*stopped, false);
}

Attempt SearchState::run(Worker& worker, const Planned& planned, Request request) const {
  Runner limited = runner(worker);
  if (planned.step) {
    limited.limits.memory = true;
    limited.limits.seconds =
        std::clamp(limits_.reference_seconds, kMostDrySeconds,
                   planned.subject.circumstances.dry ? kMostDrySeconds : kMostSweepSeconds);
  }
  request.watched = true;
  request.metered = planned.step.has_value();
  request.known_steady = planned.known_steady;
  request.gauged = planned.gauged;
  return run_steered(limited, planned.subject, request);
}

// The run's end stops some case or other, which is no news unless it has taken long.
void SearchState::note_stop(const Outcome& outcome, bool expected) {
  if (outcome.reason.empty() || (out_of_time() && outcome.seconds < 0.1 * clock_.seconds())) return;
  count(record_.discarded, outcome.reason);
  if (!expected) lost_seconds_[outcome.reason] += outcome.seconds;
}

void SearchState::commit(Worker& worker, const Planned& planned, const Attempt* attempt) {
  std::unique_lock lock(mutex_);
  const int64_t number = ++number_;
  ++unjudged_in_row_;
  if (attempt == nullptr) {
    ++record_.skipped;
    return;
  }
  const auto& [subject, outcome, declined] = *attempt;
  if (outcome.status == Status::stopped) return note_stop(outcome, planned.step.has_value());
  count(record_, *attempt);
  add_case(record_.account, space, subject, outcome, declined);
  if (is_judged(outcome)) {
    unjudged_in_row_ = 0;
    drawn_ += planned.step || planned.variation ? 0 : 1;
  }
  lock.unlock();
  const double seconds = clock_.seconds();
  for (const Symptom& symptom : outcome.symptoms)
    triage.consider(runner(worker), subject, symptom, number, seconds);
}

void SearchState::commit_stored(Worker& worker, const Attempt& attempt) {
  {
    const std::scoped_lock lock(mutex_);
    if (attempt.outcome.status == Status::stopped) return note_stop(attempt.outcome, false);
    count_stored(record_, attempt.outcome);
  }
  for (const Symptom& symptom : attempt.outcome.symptoms)
    triage.consider(runner(worker), attempt.subject, symptom, 0, clock_.seconds());
}

bool SearchState::has_result() const {
  const std::scoped_lock lock(mutex_);
  return unjudged_in_row_ >= kMaxUnjudgedInRow || triage.has(options_.enough);
}

int64_t SearchState::counted() const {
  const std::scoped_lock lock(mutex_);
  return options_.in_full ? drawn_ : record_.cases;
}

TargetRecord SearchState::look(const std::function<void(TargetRecord&)>& change) {
  const std::scoped_lock lock(mutex_);
  record_.seconds = clock_.seconds();
  if (change) change(record_);
  TargetRecord record = record_;
  record.findings = triage.findings();
  double lost = 0;
  for (const auto& [reason, seconds] : lost_seconds_) lost += seconds;
  if (out_of_time() && 2 * lost > record.seconds) {
    const auto most =
        std::ranges::max_element(lost_seconds_, {}, &std::pair<const std::string, double>::second);
    record.cut_short = "most of the time went to cases that never ended: " + most->first;
  }
  conclude(record, options_);
  return record;
}

void watch(std::span<std::future<void>> jobs, const std::function<void()>& look) {
  for (std::future<void>& job : jobs) {
    while (job.wait_for(kBetweenLooks) == std::future_status::timeout) look();
  }
  for (std::future<void>& job : jobs) job.get();
}

}  // namespace fusecheck
