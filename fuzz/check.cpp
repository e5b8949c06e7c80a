#include "fuzz/check.h"

#include <atomic>

#include "fuzz/property_driver.h"
#include "fuzz/survey.h"

namespace fusecheck {
namespace {

constexpr size_t kBatchPerJob = 48;
constexpr int64_t kEnoughCases = 20;        // for a pass, unless fewer were asked for
constexpr int64_t kMaxUnjudgedInRow = 500;  // then a search gives up

struct Slot {
  Case generated;
  std::optional<Attempt> attempt;
};

class Search {
 public:
  Search(Space space, std::span<Worker> workers, const CheckOptions& options)
      : space_(std::move(space)),
        workers_(workers),
        options_(options),
        record_(new_record(space_)),
        runner_(workers[0], space_, options.strict),
        triage_(space_, options.strict, options.archive) {}

  TargetRecord run() && {
    survey(runner_, space_);
    for (Case subject : options_.stored) {
      const Outcome outcome = runner_.run(subject);
      count_stored(record_, outcome);
      for (const Symptom& symptom : outcome.symptoms)
        triage_.consider(runner_, subject, symptom, 0, clock_.seconds());
    }
    while (!done()) {
      std::vector<Slot> batch = generate_batch();
      run_batch(batch);
      // Results count in order, and as if each had waited for those before it.
      for (size_t i = 0; i < batch.size() && !satisfied(); ++i) commit(batch[i]);
    }
    record_.seconds = clock_.seconds();
    record_.findings = triage_.findings();
    conclude(record_, options_);
    return std::move(record_);
  }

 private:
  bool out_of_time() const { return options_.is_late(clock_.seconds()); }
  bool done() const { return satisfied() || out_of_time(); }

  bool satisfied() const { return options_.is_met(record_.cases, unjudged_in_row_, triage_); }

  std::vector<Slot> generate_batch() const {
    size_t size = workers_.size() == 1 ? 1 : kBatchPerJob * workers_.size();
    if (options_.cases)
      size = std::min<size_t>(size, *options_.cases - record_.cases + workers_.size() - 1);
    // A crash or hang is cheap only once it is known, so batches start small.
    std::vector<Slot> batch(std::min<size_t>(size, number_ + workers_.size()));
    for (size_t i = 0; i < batch.size(); ++i)
      batch[i].generated = property_case(space_, options_.seed, number_ + i);
    return batch;
  }

  void run_batch(std::vector<Slot>& batch) const {
    std::atomic<size_t> next = 0;
    std::atomic<bool> costly = false;
    on_each(workers_, [&](Worker& worker) {
      Runner runner(worker, space_, options_.strict);
      for (size_t i = next++; i < batch.size() && !out_of_time() && !costly; i = next++) {
        if (triage_.would_repeat(batch[i].generated)) continue;
        const Attempt& attempt = batch[i].attempt.emplace(
            run_steered(runner, batch[i].generated, {.traced = options_.traced}));
        if (std::ranges::any_of(attempt.outcome.symptoms, &Symptom::costly)) costly = true;
      }
    });
    // What was not reached is generated again for the next batch.
    const auto unreached = [&](const Slot& slot) {
      return !slot.attempt && !triage_.would_repeat(slot.generated);
    };
    batch.erase(std::ranges::find_if(batch, unreached), batch.end());
  }

  void commit(const Slot& slot) {
    ++number_;
    ++unjudged_in_row_;
    if (!slot.attempt || triage_.would_repeat(slot.generated)) {
      ++record_.skipped;
      return;
    }
    const auto& [subject, outcome, declined] = *slot.attempt;
    count(record_, *slot.attempt);
    if (outcome.status == Status::judged) unjudged_in_row_ = 0;
    const double seconds = clock_.seconds();
    for (const Symptom& symptom : outcome.symptoms)
      triage_.consider(runner_, subject, symptom, number_, seconds);
  }

  Space space_;
  std::span<Worker> workers_;
  const CheckOptions& options_;
  TargetRecord record_;
  Runner runner_;
  Triage triage_;
  Stopwatch clock_;
  int64_t number_ = 0;  // cases so far
  int64_t unjudged_in_row_ = 0;
};

}  // namespace

bool CheckOptions::is_met(int64_t judged, int64_t unjudged_in_row, const Triage& triage) const {
  return (cases && judged >= *cases) || unjudged_in_row >= kMaxUnjudgedInRow || triage.has(enough);
}

TargetRecord check(Space space, std::span<Worker> workers, const CheckOptions& options) {
  return Search(std::move(space), workers, options).run();
}

void conclude(TargetRecord& record, const CheckOptions& options) {
  record.enough = std::min(options.cases.value_or(kEnoughCases), kEnoughCases);
  decide(record);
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
