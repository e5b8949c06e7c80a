#include "harness/shrink/probe.h"

#include "harness/cases/case_json.h"

namespace fusecheck {

const Symptom* same_failure(const Outcome& outcome, const Symptom& held) {
  for (const Symptom& symptom : outcome.symptoms) {
    // A definite error must not fade into a mere loss of precision.
    if (symptom.kind != held.kind || (symptom.imprecise && !held.imprecise)) continue;
    if (held.subjects.empty() || contains(symptom.subjects, held.subjects[0])) return &symptom;
  }
  return nullptr;
}

std::optional<Failure> Probe::fails(Case subject) {
  std::string key = write_json(to_json(subject), false);
  if (const auto known = cache_.find(key); known != cache_.end()) return known->second;
  if (exhausted()) return std::nullopt;
  ++runs_;
  const Outcome outcome = run_(subject);
  std::optional<Failure> failure;
  if (const Symptom* symptom = same_failure(outcome, held_)) {
    failure = {std::move(subject), *symptom};
    held_.imprecise = held_.imprecise && symptom->imprecise;
  }
  return cache_[std::move(key)] = std::move(failure);
}

}  // namespace fusecheck
