#include "harness/shrink/probe.h"

#include "harness/common/names.h"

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
  for (const auto& [known, failure] : cache_) {
    if (known == subject) return failure;
  }
  if (exhausted()) return std::nullopt;
  ++runs_;
  std::optional<Failure>& failure = cache_.emplace_back(subject, std::nullopt).second;
  const Outcome outcome = run_(subject);
  if (outcome.status == Status::stopped) {
    stopped_ = true;
    cache_.pop_back();
    return std::nullopt;
  }
  if (outcome.reason == kAllZeros) blank_.push_back(cache_.back().first);
  if (const Symptom* symptom = same_failure(outcome, held_)) {
    failure = {std::move(subject), *symptom};
    held_.imprecise = held_.imprecise && symptom->imprecise;
  }
  return failure;
}

bool Probe::was_blank(const Case& subject) const { return contains(blank_, subject); }

}  // namespace fusecheck
