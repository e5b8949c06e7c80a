#include "fuzz/triage.h"

#include "harness/findings/identity.h"

namespace fusecheck {
namespace {

// Investigations of failures with one effect.
constexpr int64_t kMostInvestigations = 16;
constexpr int64_t kMostForWarnings = 4;
constexpr int64_t kMostUnexplained = 3;

// Shares of the run's time.
constexpr double kShareForAll = 0.3;
constexpr double kShareForWarnings = 0.03;
constexpr double kShareForSecondLooks = 0.03;
// For one failure, whichever is more.
constexpr double kMostSeconds = 70;
constexpr double kShareForOne = 0.1;
constexpr double kMostWarningSeconds = 0.75;
constexpr double kLeastUsefulSeconds = 0.2;

// A failure that a known cause fits may have a second one. So many get a look, and then a share.
constexpr int64_t kFirstLooks = 8;
constexpr int64_t kMatchesPerLook = 4;

bool has_effect_of(const Finding& finding, const Symptom& symptom) {
  return finding.cause.effect == effect_of(symptom);
}

// Whether a sighting that may be this finding could still turn out to be another. A cause with no
// telling need fits nearly all, so all that it has not been seen to do is in doubt.
bool is_in_doubt(const Finding& finding, const Symptom& symptom) {
  if (is_stateful(finding) || !has_effect_of(finding, symptom) ||
      (finding.warning && symptom.kind == Kind::unvalidated))
    return false;
  if (!finding.explained) return true;
  const Names& spoiled = finding.cause.tensors;
  const auto is_new = [&](const std::string& name) { return !contains(spoiled, name); };
  return !has_telling_need(finding.cause) && symptom.phase == finding.cause.phase &&
         (!has_kind(finding, symptom.kind) ||
          (!spoiled.empty() && std::ranges::any_of(symptom.tensors, is_new)));
}

}  // namespace

double Triage::seconds_for(bool warning) const {
  const double left = kShareForAll * run_seconds_ - spent_;
  if (warning)
    return std::min(
        {kMostWarningSeconds, kShareForWarnings * run_seconds_ - spent_on_warnings_, left});
  if (run_seconds_ == kForever)
    return kForever;  // only counts of runs bound it, so that it repeats
  if (ends_at_first_) return run_seconds_ - spent_;
  const double most = std::max(kMostSeconds, kShareForOne * run_seconds_);
  return std::min(most, 0.75 * left);  // the next failure needs some too
}

bool Triage::is_worth_a_look(const Failure& failure) const {
  const bool warning = is_warning(failure.symptom, failure.subject, strict_);
  int64_t all = 0;
  int64_t unexplained = 0;
  for (const auto& [finding, costly, matches] : known_) {
    if (finding.warning != warning || !has_effect_of(finding, failure.symptom)) continue;
    ++all;
    unexplained += finding.explained ? 0 : 1;
  }
  return all < (warning ? kMostForWarnings : kMostInvestigations) &&
         unexplained < kMostUnexplained && seconds_for(warning) >= kLeastUsefulSeconds;
}

// Without time to tell causes apart, a sighting goes to a finding that it may be.
std::optional<size_t> Triage::match(const Failure& failure) const {
  const Finding sighting = sighting_of(failure.symptom, failure.subject, strict_);
  std::optional<size_t> fallback;
  for (size_t i = 0; i < known_.size(); ++i) {
    const Finding& finding = known_[i].finding;
    const bool is_same = is_same_finding(finding, sighting);
    if (is_same && !is_in_doubt(finding, failure.symptom)) return i;
    if (is_same || (sighting.warning && has_effect_of(finding, failure.symptom))) fallback = i;
  }
  return is_worth_a_look(failure) ? std::nullopt : fallback;
}

// The failure that is left once the cause has been taken out of the case, if there is one.
std::optional<Failure> Triage::second_failure(Runner runner, const Failure& failure,
                                              const Cause& cause) {
  const std::optional<Case> without = without_cause(space_, failure.subject, cause);
  if (!without || *without == failure.subject || would_repeat(*without)) return std::nullopt;
  runner.limits.memory = true;
  const Outcome outcome = runner.run(*without);
  const std::scoped_lock lock(mutex_);
  spent_on_second_looks_ += outcome.seconds;
  for (const Symptom& symptom : outcome.symptoms) {
    Failure left{with_fitted_gradients(*without, outcome), symptom};
    if (effect_of(symptom) == cause.effect && !is_warning(symptom, left.subject, strict_) &&
        !match(left))
      return left;
  }
  return std::nullopt;
}

void Triage::consider(const Runner& runner, const Failure& failure, int64_t number,
                      double seconds) {
  std::unique_lock lock(mutex_);
  const std::optional<size_t> index = match(failure);
  if (!index) {
    lock.unlock();
    return investigate_new(runner, failure, number, seconds);
  }
  Known& known = known_[*index];
  add_occurrence(known.finding, sighting_of(failure.symptom, failure.subject, strict_));
  known.costly = known.costly || (failure.symptom.costly && known.finding.explained);
  ++known.matches;
  const bool is_due = known.matches <= kFirstLooks || known.matches % kMatchesPerLook == 0;
  if (!is_due || known.finding.warning || !has_telling_need(known.finding.cause) ||
      spent_on_second_looks_ > kShareForSecondLooks * run_seconds_ || !is_worth_a_look(failure))
    return;
  const Cause cause = known.finding.cause;
  lock.unlock();
  if (const std::optional<Failure> second = second_failure(runner, failure, cause))
    investigate_new(runner, *second, number, seconds);
}

void Triage::investigate_new(const Runner& runner, const Failure& failure, int64_t number,
                             double seconds) {
  const std::scoped_lock alone(investigating_);
  std::unique_lock lock(mutex_);
  if (const std::optional<size_t> index = match(failure))  // another job has just explained it
    return add_occurrence(known_[*index].finding,
                          sighting_of(failure.symptom, failure.subject, strict_));
  const bool warning = is_warning(failure.symptom, failure.subject, strict_);
  const double allowed = seconds_for(warning);
  std::vector<Finding> told_apart;
  for (const auto& [finding, costly, matches] : known_) {
    if (finding.explained && !finding.warning && has_telling_need(finding.cause))
      told_apart.push_back(finding);
  }
  lock.unlock();

  Finding unshrunk{failure.symptom, failure.subject};
  if (!warning && number > 0) unshrunk.case_file = save_unshrunk(archive_, space_, unshrunk);
  if (!warning && announce_) announce_(unshrunk);
  const Stopwatch clock;
  std::optional<Finding> finding =
      investigate(runner, failure, allowed, [&](const Case& subject, const Symptom& symptom) {
        const Finding sighting = sighting_of(symptom, subject, strict_);
        return std::ranges::any_of(
            told_apart, [&](const Finding& known) { return is_same_finding(known, sighting); });
      });
  lock.lock();
  spent_ += clock.seconds();
  spent_on_warnings_ += warning ? clock.seconds() : 0;
  if (finding) {
    finding->found_at = number;
    finding->found_after = seconds;
    known_.push_back({*finding, finding->symptom.costly && finding->explained});
    // One that has merged into another needs no file.
    if (std::ranges::count(merged(), finding->subject, &Finding::subject) > 0)
      save_finding(archive_, space_, known_.back().finding);
  }
  if (std::error_code ignored; !unshrunk.case_file.empty())
    std::filesystem::remove(unshrunk.case_file, ignored);
}

std::vector<Finding> Triage::merged() const {
  std::vector<Finding> findings;
  for (const Known& known : known_) add_finding(findings, known.finding);
  return findings;
}

std::vector<Finding> Triage::findings() const {
  const std::scoped_lock lock(mutex_);
  return merged();
}

bool Triage::has(const std::function<bool(const Finding&)>& wanted) const {
  const std::scoped_lock lock(mutex_);
  return wanted && std::ranges::any_of(known_, wanted, &Known::finding);
}

std::optional<Kind> Triage::known_steady(const Case& subject) const {
  const std::scoped_lock lock(mutex_);
  for (const Kind kind : {Kind::output, Kind::gradient}) {
    for (const auto& [finding, costly, matches] : known_) {
      if (finding.symptom.steady() && finding.symptom.kind == kind && !finding.warning &&
          hold(finding.cause.needs, subject))
        return kind;
    }
  }
  return std::nullopt;
}

bool Triage::would_repeat(const Case& subject) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(known_, [&](const Known& known) {
    return known.costly && hold(known.finding.needs, subject);
  });
}

}  // namespace fusecheck
