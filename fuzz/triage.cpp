#include "fuzz/triage.h"

#include "harness/cases/corpus.h"
#include "harness/common/error.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

// After this many shrinks of one kind, further failures count towards the last.
constexpr int64_t kMaxVariants = 16;
constexpr int64_t kMaxWarningVariants = 4;

// Shares of the run's time.
constexpr double kShareForAll = 0.3;
constexpr double kShareForWarnings = 0.03;
constexpr double kMostSeconds = 70;  // for one failure
constexpr double kMostWarningSeconds = 0.75;
constexpr double kLeastUsefulSeconds = 0.2;

// A failure that needs this many elements is taken to depend on how many there are.
constexpr int64_t kLargeFailure = 128;

CaseFile file_for(const Archive& archive, const Space& space, const Symptom& symptom,
                  const Case& subject) {
  return {space.info.name, archive.plugin,  space.info.signature,
          symptom.kind,    symptom.summary, subject};
}

// A write through a zero stride is wrong in one case and a race in the next, and two results that
// depend on chance may happen to agree.
bool is_same_trouble(const Symptom& known, const std::vector<Need>& needs, const Symptom& seen) {
  if (needs_layout(needs)) {
    return seen.kind == known.kind ||
           (seen.kind == Kind::nondeterministic && is_numeric(known.kind));
  }
  const auto is_known = [&](const std::string& name) { return contains(known.subjects, name); };
  return (seen.kind == known.kind ||
          (known.kind == Kind::nondeterministic && is_numeric(seen.kind))) &&
         (known.subjects.empty() || std::ranges::any_of(seen.subjects, is_known));
}

}  // namespace

void save_finding(const Archive& archive, const Space& space, Finding& finding) {
  const CaseFile file = file_for(archive, space, finding.symptom, finding.subject);
  std::error_code ignored;
  for (const auto& corpus :
       {archive.corpus, std::filesystem::temp_directory_path(ignored) / "fusecheck-corpus"}) {
    try {
      finding.case_file = save_case_file(corpus, file).string();
      return;
    } catch (const InputError& error) {
      finding.symptom.details.push_back({"note", error.what()});
    }
  }
}

// Some failures show along any size: one that needs many elements, and a steady error, for which
// sizes only decide how clearly it shows.
bool Triage::has_spread(const Variant& variant, const Case& subject, const Symptom& symptom) const {
  const bool steady =
      (symptom.steady || variant.symptom.steady) && symptom.kind == variant.symptom.kind;
  const bool as_many =
      (variant.elements >= kLargeFailure && 2 * largest_argument(subject) >= variant.elements) ||
      (subject.circumstances.tiled && findings_[variant.finding].subject.circumstances.tiled);
  const bool large = as_many && is_same_trouble(variant.symptom, variant.needs, symptom);
  std::vector<Need> needs = variant.needs;
  std::erase_if(needs,
                [](const Need& need) { return !need.aspect || need.aspect == Aspect::values; });
  return (steady || large) && has_needs(space_, subject, needs);
}

double Triage::seconds_for(bool warning) const {
  const double run = run_seconds_.value_or(kForever);
  const double left = kShareForAll * run - spent_;
  if (warning)
    return std::min({kMostWarningSeconds, kShareForWarnings * run - spent_on_warnings_, left});
  return std::min(kMostSeconds, 0.75 * left);  // the next failure needs some too
}

// Returns the file if it is new. If it cannot be written, saving the shrunk case will say so.
std::optional<std::filesystem::path> Triage::save_unshrunk(const Failure& failure,
                                                           int64_t number) const {
  const CaseFile file = file_for(archive_, space_, failure.symptom, failure.subject);
  std::optional<std::filesystem::path> path;
  try {
    if (number > 0) path = save_unshrunk_case_file(archive_.corpus, file);
  } catch (const InputError&) {
    path.reset();
  }
  if (announce_)
    announce_(
        {.symptom = failure.symptom, .subject = failure.subject, .case_file = path.value_or("")});
  return path;
}

Triage::Variant* Triage::recognise(const Case& subject, const Symptom& symptom) {
  const bool warning = is_warning(symptom, subject, strict_);
  Variant* last = nullptr;
  int64_t shrinks = 0;
  for (Variant& variant : variants_) {
    if (variant.warning && !warning) continue;  // a warning never absorbs a finding
    if (is_same_trouble(variant.symptom, variant.needs, symptom) &&
        has_needs(space_, subject, variant.needs)) {
      return &variant;
    }
    if (variant.stateful && variant.symptom.kind == symptom.kind) return &variant;
    if (has_spread(variant, subject, symptom)) return &variant;
    if (variant.symptom.kind != symptom.kind || variant.warning != warning) continue;
    last = &variant;
    ++shrinks;
  }
  const bool shrinks_no_more = shrinks >= (warning ? kMaxWarningVariants : kMaxVariants) ||
                               seconds_for(warning) < kLeastUsefulSeconds;
  return shrinks_no_more ? last : nullptr;
}

void Triage::add(Investigation investigation) {
  Finding& finding = investigation.finding;
  Variant variant{findings_.size(), finding.symptom, std::move(investigation.needs)};
  variant.cause = cause_of(variant.symptom, variant.needs);
  variant.warning = finding.warning;
  variant.stateful = investigation.stateful;
  variant.elements = largest_argument(finding.subject);
  variant.costly = finding.symptom.costly && finding.explained;
  for (const Variant& known : variants_) {
    if (known.warning != variant.warning) continue;
    const bool was_only_a_race = known.symptom.kind == Kind::nondeterministic &&
                                 is_numeric(variant.symptom.kind) && needs_layout(known.needs) &&
                                 known.cause == cause_of(known.symptom, variant.needs);
    // An explanation that ran out of time may give other needs for the very same case.
    const bool same_case = known.symptom.kind == variant.symptom.kind &&
                           findings_[known.finding].subject == finding.subject;
    if (known.cause != variant.cause && !was_only_a_race && !same_case) continue;
    variant.finding = known.finding;
  }
  if (variant.finding == findings_.size()) {
    save_finding(archive_, space_, findings_.emplace_back(std::move(finding)));
  } else if (Finding& earlier = findings_[variant.finding];
             earlier.symptom.kind == finding.symptom.kind) {
    ++earlier.occurrences;
  } else if (earlier.symptom.kind == Kind::nondeterministic) {
    finding.occurrences += earlier.occurrences;
    earlier = std::move(finding);
    save_finding(archive_, space_, earlier);
  }
  variants_.push_back(std::move(variant));
}

bool Triage::count_if_known(const Case& subject, const Symptom& symptom) {
  const std::scoped_lock lock(mutex_);
  Variant* known = recognise(subject, symptom);
  if (known == nullptr) return false;
  Finding& finding = findings_[known->finding];
  ++finding.occurrences;
  known->costly = known->costly || (symptom.costly && finding.explained);
  return true;
}

void Triage::consider(const Runner& runner, const Case& subject, const Symptom& symptom,
                      int64_t number, double seconds) {
  if (count_if_known(subject, symptom)) return;
  const std::scoped_lock alone(investigating_);
  if (count_if_known(subject, symptom)) return;  // another job has just explained it
  const Failure failure{subject, symptom};
  const bool warning = is_warning(symptom, subject, strict_);
  const std::optional<std::filesystem::path> unshrunk =
      warning ? std::nullopt : save_unshrunk(failure, number);
  const Stopwatch clock;
  std::optional<Investigation> investigation = investigate(runner, failure, seconds_for(warning));
  const std::scoped_lock lock(mutex_);
  spent_ += clock.seconds();
  spent_on_warnings_ += warning ? clock.seconds() : 0;
  if (investigation) {
    investigation->finding.found_at = number;
    investigation->finding.found_after = seconds;
    add(std::move(*investigation));
  }
  if (std::error_code ignored; unshrunk) std::filesystem::remove(*unshrunk, ignored);
}

std::vector<Finding> Triage::findings() const {
  const std::scoped_lock lock(mutex_);
  return findings_;
}

bool Triage::has(const std::function<bool(const Finding&)>& wanted) const {
  const std::scoped_lock lock(mutex_);
  return wanted && std::ranges::any_of(findings_, wanted);
}

std::optional<Kind> Triage::known_steady(const Case& subject) const {
  const std::scoped_lock lock(mutex_);
  for (const Kind kind : {Kind::output, Kind::gradient}) {
    for (const Variant& variant : variants_) {
      if (variant.symptom.steady && variant.symptom.kind == kind && !variant.warning &&
          has_spread(variant, subject, {kind}))
        return kind;
    }
  }
  return std::nullopt;
}

bool Triage::would_repeat(const Case& subject) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(variants_, [&](const Variant& variant) {
    return variant.costly && has_needs(space_, subject, variant.needs);
  });
}

}  // namespace fusecheck
