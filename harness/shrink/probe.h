// Asks whether variations of a failing case still fail in the same way, with a cache and a budget.
#pragma once

#include <functional>

#include "harness/cases/space.h"
#include "harness/common/stopwatch.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

// Runs a case, and leaves in it the gradients as the worker fitted them.
using RunCase = std::function<Outcome(Case&)>;

struct Failure {
  Case subject;
  Symptom symptom;
};

struct Budget {
  int runs = 1500;
  double seconds = 30;
};

class Probe {
 public:
  // The kind of `held`, and its first subject, stay fixed.
  Probe(RunCase run, Symptom held, Budget budget)
      : run_(std::move(run)), held_(std::move(held)), budget_(budget) {}

  // Nothing if the case does not fail so, or if the budget is spent.
  std::optional<Failure> fails(Case subject);
  // Whether the case has run and every true result was zero, so that no error could show.
  bool was_blank(const Case& subject) const;
  const Symptom& symptom() const { return held_; }
  bool exhausted() const {
    return stopped_ || runs_ >= budget_.runs || clock_.seconds() > budget_.seconds;
  }
  // Starts a new budget, and keeps the cache.
  void renew(Budget budget) {
    budget_ = budget;
    runs_ = 0;
    stopped_ = false;
    clock_ = {};
  }

 private:
  RunCase run_;
  Symptom held_;
  Budget budget_;
  Stopwatch clock_;
  int runs_ = 0;
  bool stopped_ = false;                                        // a case was, so the time is up
  std::vector<std::pair<Case, std::optional<Failure>>> cache_;  // at most a budget of entries
  std::vector<Case> blank_;
};

// The symptom in `outcome` that is the same failure as `held`, or null.
const Symptom* same_failure(const Outcome& outcome, const Symptom& held);

}  // namespace fusecheck
