#include "fuzz/schedule.h"

#include "fuzz/property_driver.h"
#include "harness/cases/generator.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

// A compile costs as much as fifty small cases, so these add little.
constexpr int kVariationsPerCompile = 12;
constexpr double kMostVariedSeconds = 0.02;

}  // namespace

// Rounds grow, so that many jobs seldom wait for one another in a long run.
size_t Schedule::draws_in_round() const {
  return std::clamp<size_t>(drawn_ / (has_compiled() ? 32 : 8), 16, 2048);
}

std::vector<Planned> Schedule::next_round(int64_t judged, bool draws) {
  std::vector<Planned> round;
  for (const Case& model : std::exchange(to_vary_, {})) {
    for (int i = 0; i < kVariationsPerCompile && draws; ++i) {
      SeededChoices choices(mix(mix(seed_, 2), varied_++));
      round.push_back({.subject = generate_variation(space_, model, choices), .variation = true});
    }
  }
  for (size_t left = draws_in_round(); left > 0; --left) {
    if (std::optional<Planned> step = sweep_.next(judged + std::ssize(round)))
      round.push_back(std::move(*step));
    if (draws) round.push_back({property_case(space_, seed_, drawn_++)});
  }
  return round;
}

void Schedule::observe(const Planned& planned, const Attempt* attempt) {
  sweep_.observe(planned, attempt);
  if (attempt == nullptr) return;
  const auto& [subject, outcome, declined] = *attempt;
  const size_t before = compiled_.size();
  compiled_.insert(outcome.trace.compiled.begin(), outcome.trace.compiled.end());
  if (compiled_.size() > before && !planned.variation && outcome.status == Status::judged &&
      seconds_spent(subject, outcome) <= kMostVariedSeconds)
    to_vary_.push_back(subject);
}

std::vector<Case> Schedule::upcoming() const {
  std::vector<Case> cases(draws_in_round());
  for (size_t i = 0; i < cases.size(); ++i) cases[i] = property_case(space_, seed_, drawn_ + i);
  return cases;
}

}  // namespace fusecheck
