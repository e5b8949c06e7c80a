// Asks whether variations of a failing case still fail in the same way, with a cache and a budget.
#pragma once

#include <functional>

#include "harness/cases/space.h"
#include "harness/common/stopwatch.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

using RunCase = std::function<Outcome(const Case&)>;
// Whether a cause that has been found already may have given this symptom on this case.
using IsKnown = std::function<bool(const Case&, const Symptom&)>;

struct Failure {
  Case subject;  // with its gradients fitted
  Symptom symptom;
};

struct Budget {
  int runs = 1500;
  double seconds = 30;
};

enum class Answer : uint8_t {
  fails,
  passes,
  all_zeros,  // it passes, but no error could have shown
  unjudged,   // it was discarded or declined, or another failure hides the answer
  unknown,    // the budget is spent
};

class Probe {
 public:
  // The kind of `held`, and its first tensor, stay fixed. A failure that `is_known` does not count,
  // so that shrinking cannot slip from a new bug to a known one.
  Probe(RunCase run, Symptom held, Budget budget, IsKnown is_known = {})
      : run_(std::move(run)),
        held_(std::move(held)),
        budget_(budget),
        is_known_(std::move(is_known)) {}

  Answer ask(const Case& subject);
  // Nothing unless the answer is `fails`.
  std::optional<Failure> fails(const Case& subject);

  // From now on, any kind with the same effect counts as the same failure. Returns whether that
  // changes an answer that it has given.
  bool accept_any_kind();
  // The tensors that have failed in cases that pass. They have a cause of their own.
  Names wrong_anyway() const;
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
  struct Run {
    Case asked;
    Case fitted;
    Answer otherwise;  // if none of its symptoms counts
    std::vector<Symptom> symptoms;
  };

  const Run* run(const Case& subject);
  std::pair<Answer, const Symptom*> judge(const Run& run) const;

  RunCase run_;
  Symptom held_;
  Budget budget_;
  IsKnown is_known_;
  Stopwatch clock_;
  int runs_ = 0;
  bool stopped_ = false;  // a case was, so the time is up
  bool any_kind_ = false;
  std::vector<Run> cache_;  // at most a budget of entries
};

// The symptom in `outcome` that is the same failure as `held`, or null.
const Symptom* same_failure(const Outcome& outcome, const Symptom& held);

}  // namespace fusecheck
