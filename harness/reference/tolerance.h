// Decides whether rounding explains a difference from the truth. docs/findings.md gives the rule.
#pragma once

#include <functional>

#include "harness/calls/results.h"
#include "harness/findings/error_map.h"

namespace fusecheck {

struct Rerun {
  enum class Way : uint8_t {
    plain,   // in the case's dtype
    noisy,   // and with rounding noise at each operation's dtype
    coarse,  // and with noise at the case's dtype even where the reference computes in a finer one
    nudged,  // in float64 with ties broken: seed 0 upwards, 1 downwards, others at random
  };
  Way way = Way::plain;
  uint64_t seed = 0;
};

struct RerunResult {
  Results results;      // empty if the reference raised
  std::string trouble;  // why no bound can be had, if there is a reason
};

// The wrong elements of one array.
struct Mismatch {
  size_t array = 0;  // in the judged results
  int64_t count = 0;
  size_t worst = 0;
  double expected = 0;
  double bound = 0;
  double excess = 0;  // the worst error over its bound
  bool imprecise = false;
  ErrorMap map;
};

struct Judgement {
  std::vector<Mismatch> mismatches;
  std::string discard;  // if not empty, why the reference cannot judge this case
  std::string loose;    // if not empty, why a pass means little
  double nearness = 0;  // the largest error over its bound
};

class Tolerance {
 public:
  using RunAgain = std::function<RerunResult(const Rerun&)>;
  Tolerance(const Results& truth, Dtype case_dtype, RunAgain run_again, double rtol = 0);

  // Arrays from a second backward follow the others. Reruns happen only for a suspect, and once.
  Judgement judge(const Results& results);
  // Whether two runs of the kernel differ by more than the bounds so far explain.
  bool differ(const Results& a, const Results& b) const;

  // The truth that one of these results is compared with.
  const Array& expected(const Results& results, size_t array) const;

  using PerElement = std::vector<std::vector<double>>;
  // For each element, how far at least a wrong result is from the reference in the case's own
  // dtype. Pays for every rerun.
  PerElement limits();

 private:
  size_t truth_index(const Results& results, size_t array) const;
  void run_stage();
  void widen(const Rerun& how, PerElement& spread);
  PerElement bounds_from(const PerElement& spread) const;
  std::vector<Mismatch> compare(const Results& results, const PerElement& bounds,
                                double* nearness = nullptr) const;
  ErrorMap map_errors(const Results& results, size_t array) const;
  bool zeros_would_pass() const;
  void mark_imprecise(const Results& results, std::vector<Mismatch>& mismatches);

  const Results& truth_;
  Dtype case_dtype_;
  RunAgain run_again_;
  PerElement cheap_;
  PerElement spread_;  // the largest deviation of any rerun
  PerElement bounds_;
  PerElement coarse_bounds_;
  size_t stage_ = 0;
  int reruns_ = 0;
  int failed_reruns_ = 0;
  std::string trouble_;
};

}  // namespace fusecheck
