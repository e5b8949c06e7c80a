#include "harness/findings/finding.h"

#include "harness/common/names.h"

namespace fusecheck {
namespace {

// A cause without all its needs would cover too much.
bool is_cause_of(const Finding& general, const Finding& special) {
  if (general.warning != special.warning) return false;
  if (general.warning && general.symptom.kind == Kind::unvalidated)
    return special.symptom.kind == Kind::unvalidated;
  if (general.subject == special.subject && general.symptom.kind == special.symptom.kind &&
      general.symptom.tensors == special.symptom.tensors)
    return general.explained || !special.explained;
  if (!general.explained) return false;
  // The needs of a case that was not shrunk may be sharper than its cause.
  if (special.caveat == Caveat::not_shrunk && general.caveat == Caveat::none &&
      has_telling_need(general.cause) && fits(general.cause, special.subject, special.symptom))
    return true;
  return covers(general.cause, special.cause, special.subject);
}

void absorb(Finding& general, const Finding& special) {
  general.occurrences += special.occurrences;
  list_symptom(general, special.symptom);
  for (const Symptom& symptom : special.other_symptoms) list_symptom(general, symptom);
  if (special.cause.phase != general.cause.phase || general.cause.tensors.empty()) return;
  for (const std::string& tensor : special.cause.tensors) {
    if (!contains(general.cause.tensors, tensor)) general.cause.tensors.push_back(tensor);
  }
}

// Of two findings that each cover the other, the one that tells more.
bool is_clearer(const Finding& one, const Finding& other) {
  const auto vagueness = [](const Finding& finding) {
    return std::tuple(finding.symptom.kind == Kind::nondeterministic, finding.cause.needs.size(),
                      largest_argument(finding.subject));
  };
  return vagueness(one) < vagueness(other);
}

}  // namespace

bool is_warning(const Symptom& symptom, const Case& subject, bool strict) {
  return !strict && (symptom.kind == Kind::unvalidated || symptom.imprecise ||
                     (is_numeric(symptom.kind) && has_extreme_values(subject)));
}

bool has_kind(const Finding& finding, Kind kind) {
  return finding.symptom.kind == kind ||
         std::ranges::count(finding.other_symptoms, kind, &Symptom::kind) > 0;
}

void list_symptom(Finding& finding, const Symptom& symptom) {
  // Each misused argument is news, whereas one mistake may spoil any result.
  const auto is_alike = [&](const Symptom& known) {
    return known.kind == symptom.kind && known.phase == symptom.phase &&
           (known.kind != Kind::unvalidated || known.tensors == symptom.tensors);
  };
  if (!is_alike(finding.symptom) && std::ranges::none_of(finding.other_symptoms, is_alike))
    finding.other_symptoms.push_back(symptom);
}

void add_occurrence(Finding& finding, const Symptom& symptom) {
  ++finding.occurrences;
  if (!symptom.imprecise || finding.symptom.imprecise) list_symptom(finding, symptom);
}

size_t add_finding(std::vector<Finding>& findings, Finding finding) {
  for (Finding& known : findings) {
    if (!is_cause_of(known, finding) || (is_cause_of(finding, known) && is_clearer(finding, known)))
      continue;
    absorb(known, finding);
    return &known - findings.data();
  }
  std::erase_if(findings, [&](const Finding& known) {
    if (!is_cause_of(finding, known)) return false;
    absorb(finding, known);
    finding.found_at = std::min(finding.found_at, known.found_at);
    finding.found_after = std::min(finding.found_after, known.found_after);
    return true;
  });
  findings.push_back(std::move(finding));
  return findings.size() - 1;
}

void rank(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(!finding.fails(), level_of(finding.subject));
  });
}

}  // namespace fusecheck
