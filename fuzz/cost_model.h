// What cases cost, from counts of work and not from a clock, so that a seed always gives one run.
#pragma once

#include <set>

#include "harness/cases/space.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

struct Cost {
  double seconds = 0;   // about, on one core of 2 GHz
  double elements = 0;  // that the reference holds
};

// With every rerun that the case has had.
double seconds_spent(const Case& subject, const Outcome& outcome);

constexpr double kCompileSeconds = 0.2;

// What a run's cases have cost. Each of Triton's variants counts as compiled, whatever is cached.
class Spending {
 public:
  void add(const Case& subject, const Outcome& outcome) {
    running_ += seconds_spent(subject, outcome);
    variants_.insert(outcome.trace.compiled.begin(), outcome.trace.compiled.end());
  }
  size_t variants() const { return variants_.size(); }
  double seconds() const {
    return running_ + kCompileSeconds * static_cast<double>(variants_.size());
  }

 private:
  double running_ = 0;
  std::set<uint64_t> variants_;
};

class CostModel {
 public:
  explicit CostModel(const Space& space) : space_(space) {}

  // All sizes are as `flat_sizes` gives them. Returns whether some prediction has changed.
  bool observe(const Sizes& sizes, const Case& subject, const Outcome& outcome);
  // No case may reach this share of each of the large ones among these sizes.
  void forbid(Sizes sizes, double share);
  // An upper bound, from the nearest case so far and the power with which each size counts.
  Cost predict(const Sizes& sizes) const;

 private:
  const Space& space_;
  std::vector<std::pair<Sizes, Cost>> seen_;
  std::vector<Sizes> forbidden_;
};

}  // namespace fusecheck
