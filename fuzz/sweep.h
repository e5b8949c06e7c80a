// Runs the sweep's steps, each as large as its share of a budget allows.
#pragma once

#include <set>

#include "fuzz/cost_model.h"
#include "fuzz/runner.h"
#include "harness/cases/sweep_plan.h"

namespace fusecheck {

// A case that is about to run.
struct Planned {
  Case subject;
  std::optional<size_t> step;  // of the sweep
  bool measures_sight = false;
  std::optional<Kind> known_steady;  // as in JudgeOptions
  bool variation = false;            // of a case that Triton has compiled for
  std::optional<size_t> varied;      // which of the things that might need a compile it changes
  bool stored = false;               // it comes from the corpus
};

// It depends only on the seed and on what it is told, in that order.
class Sweep {
 public:
  // The run's limits decide the budget.
  Sweep(const Space& space, uint64_t seed, std::optional<int64_t> cases,
        std::optional<double> seconds);

  // Nothing if it is ahead of the run, or waits for an outcome, or is finished. `judged` counts
  // towards `cases`.
  std::optional<Planned> next(int64_t judged);
  // For every case of the run. `attempt` is null for one that was skipped.
  void observe(const Planned& planned, const Attempt* attempt);

  // Whether it has been through its steps once. A long run goes through new ones again and again.
  bool finished() const { return lap_ > 0 || pass_ == kPasses; }
  // How many of Triton's variants the run has launched so far.
  size_t compiled_variants() const { return compiled_.size(); }
  void describe(Account& account) const;

 private:
  static constexpr int kPasses = 3;

  struct State {
    SweepStep step;
    int64_t ceiling = 0;  // the highest level left to try
    int64_t level = 0;    // the highest that was judged
    int64_t trying = 0;   // the level of the case that is under way
    double reserved = 0;  // seconds for that case
    int pass = 0;         // in which it is next due
    bool retried = false;
  };

  void add(const std::vector<SweepStep>& steps);
  void end_pass();
  double allowance(const State& state) const;
  std::optional<Planned> propose(size_t index);
  void advance(State& state, const Attempt& attempt);
  void watch_grids(const Attempt& attempt);

  const Space& space_;
  SeededChoices choices_;
  std::optional<int64_t> cases_;
  double budget_;  // seconds for one lap
  CostModel costs_;
  std::vector<State> states_;
  int pass_ = 0;
  int lap_ = 0;
  double spent_ = 0;         // in this lap
  double spent_before_ = 0;  // in earlier ones
  double others_ = 0;        // on the run's other cases
  Sizes ceilings_;           // for each size, the level above which a case has gone wrong
  std::set<uint64_t> compiled_;
  KernelExtent extent_;
  // For each kernel and size: the most blocks while that size was the largest, and from which
  // value.
  std::map<std::pair<std::string, size_t>, std::pair<uint64_t, int64_t>> grids_;
  std::map<size_t, int64_t> full_grids_;  // by size, the value from which a grid stopped growing
  int64_t planned_ = 0;                   // of the first lap, once it has ended
  int64_t reached_ = 0;
};

}  // namespace fusecheck
