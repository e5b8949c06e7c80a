#include "fuzz/triage.h"

#include "harness/cases/corpus.h"
#include "harness/common/error.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

// After this many shrinks of one kind, further failures count towards the last.
constexpr int64_t kMaxVariants = 16;
constexpr int64_t kMaxWarningVariants = 4;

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
  const CaseFile file{space.info.name,      archive.plugin,          space.info.signature,
                      finding.symptom.kind, finding.symptom.summary, finding.subject};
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
    if (variant.symptom.kind != symptom.kind || variant.warning != warning) continue;
    last = &variant;
    ++shrinks;
  }
  return shrinks >= (warning ? kMaxWarningVariants : kMaxVariants) ? last : nullptr;
}

void Triage::add(Investigation investigation) {
  Finding& finding = investigation.finding;
  Variant variant{findings_.size(), finding.symptom, std::move(investigation.needs)};
  variant.cause = cause_of(variant.symptom, variant.needs);
  variant.warning = finding.warning;
  variant.stateful = investigation.stateful;
  variant.costly = finding.symptom.costly && finding.explained;
  for (const Variant& known : variants_) {
    if (known.warning != variant.warning) continue;
    const bool was_only_a_race = known.symptom.kind == Kind::nondeterministic &&
                                 is_numeric(variant.symptom.kind) && needs_layout(known.needs) &&
                                 known.cause == cause_of(known.symptom, variant.needs);
    if (known.cause != variant.cause && !was_only_a_race) continue;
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

void Triage::consider(Runner& runner, const Case& subject, const Symptom& symptom, int64_t number,
                      double seconds) {
  if (count_if_known(subject, symptom)) return;
  const std::scoped_lock alone(investigating_);
  if (count_if_known(subject, symptom)) return;  // another job has just explained it
  std::optional<Investigation> investigation = investigate(runner, {subject, symptom});
  if (!investigation) return;
  investigation->finding.found_at = number;
  investigation->finding.found_after = seconds;
  const std::scoped_lock lock(mutex_);
  add(std::move(*investigation));
}

std::vector<Finding> Triage::findings() const {
  const std::scoped_lock lock(mutex_);
  return findings_;
}

bool Triage::has(const std::function<bool(const Finding&)>& wanted) const {
  const std::scoped_lock lock(mutex_);
  return wanted && std::ranges::any_of(findings_, wanted);
}

bool Triage::would_repeat(const Case& subject) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(variants_, [&](const Variant& variant) {
    return variant.costly && has_needs(space_, subject, variant.needs);
  });
}

}  // namespace fusecheck
