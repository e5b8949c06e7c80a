// What cases cost, from counts of work and not from a clock, so that a seed always gives one run.
#pragma once

#include "harness/cases/space.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

struct Cost {
  double seconds = 0;   // about, on one core of 2 GHz
  double elements = 0;  // that the reference holds
};

// With every rerun that the case has had.
double seconds_spent(const Case& subject, const Outcome& outcome);

class CostModel {
 public:
  explicit CostModel(const Space& space) : space_(space) {}

  void observe(const Case& subject, const Outcome& outcome);
  // An upper bound, from the nearest case so far and the power with which each size counts.
  Cost predict(const Sizes& sizes) const;

 private:
  const Space& space_;
  std::vector<std::pair<Sizes, Cost>> seen_;
};

}  // namespace fusecheck
