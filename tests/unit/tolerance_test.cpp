// The rule that separates rounding from a wrong result.
#include "harness/tolerance/tolerance.h"

#include <gtest/gtest.h>

#include <limits>

namespace fusecheck {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Results row(std::vector<double> values, Dtype dtype = Dtype::float32) {
  return {
      {.name = "y", .dtype = dtype, .shape = {std::ssize(values)}, .values = std::move(values)}};
}

// Noisy reruns give `noisy`, and the plain one the truth.
Judgement judge(const Results& truth, const Results& noisy, const Results& got) {
  const auto rerun = [&](const Rerun& how) {
    return RerunResult{how.way == Rerun::Way::plain ? truth : noisy};
  };
  return Tolerance(truth, {truth[0].dtype}, rerun).judge(got);
}

TEST(Tolerance, PaysForNoRerunWithinTheCheapBound) {
  const Results truth = row({1, 2, 3});
  Tolerance tolerance(truth, {},
                      [](const Rerun&) -> RerunResult { throw std::logic_error("a rerun"); });
  const Judgement judgement = tolerance.judge(row({1 + 1e-7, 2, 3}));
  EXPECT_TRUE(judgement.mismatches.empty() && judgement.loose == Why::none);
}

TEST(Tolerance, FollowsTheNoise) {
  const Results truth = row({1, 2, 3});
  const Results noisy = row({1.001, 2.001, 3.001});
  EXPECT_TRUE(judge(truth, noisy, row({1.01, 2, 3})).mismatches.empty());
  EXPECT_EQ(judge(truth, noisy, row({1.03, 2, 3})).loose, Why::near_bound);
  EXPECT_EQ(judge(truth, noisy, row({1, 2.1, 3})).mismatches.at(0).worst, 1U);
}

TEST(Tolerance, LetsNeitherAJumpNorAGiantLoosenANeighbour) {
  EXPECT_TRUE(judge(row({0, 1, 1}), row({1, 1, 1}), row({1, 1, 1})).mismatches.empty());
  EXPECT_EQ(judge(row({0, 1, 1}), row({1, 1, 1}), row({1, 1.01, 1})).mismatches.at(0).count, 1);
  EXPECT_EQ(
      judge(row({-1e30, 1, 1}), row({-1e30, 1, 1}), row({-1e30, 1, 1.01})).mismatches.at(0).count,
      1);
}

TEST(Tolerance, ComparesNanAndInfinityFirst) {
  const Results truth = row({1, -kInfinity, 70000}, Dtype::float16);
  EXPECT_TRUE(judge(truth, truth, row({1, -kInfinity, kInfinity})).mismatches.empty());
  EXPECT_EQ(judge(truth, truth, row({std::nan(""), -65504, -kInfinity})).mismatches.at(0).count, 3);
}

TEST(Tolerance, HoldsIntegersExactly) {
  const Results truth = row({5, 1000000}, Dtype::int64);
  EXPECT_EQ(judge(truth, truth, row({5, 1000001})).mismatches.at(0).count, 1);
}

TEST(Tolerance, SaysWhenItCannotJudge) {
  EXPECT_EQ(judge(row({1, 2}), row({5, 9}), row({3, 3})).loose, Why::zeros_would_pass);
  const Results truth = row({1});
  const auto overflows = [&](const Rerun&) { return RerunResult{truth, Why::reference_overflows}; };
  EXPECT_EQ(Tolerance(truth, {}, overflows).judge(row({2})).discard, Why::reference_overflows);
  const auto is_off = [&](const Rerun& how) {
    return RerunResult{how.way == Rerun::Way::plain ? row({3}) : truth};
  };
  EXPECT_EQ(Tolerance(truth, {}, is_off).judge(row({2})).discard, Why::reference_outside_bound);
}

TEST(Tolerance, TellsLostPrecisionFromAWrongResult) {
  const Results truth = row({1}, Dtype::bfloat16);
  const auto rerun = [&](const Rerun& how) {
    return RerunResult{how.way == Rerun::Way::coarse ? row({1.02}) : truth};
  };
  Tolerance tolerance(truth, {Dtype::bfloat16, 0x1p-7}, rerun);
  EXPECT_TRUE(tolerance.judge(row({1.06})).mismatches.at(0).imprecise);
  // Ten times what steps in bfloat16 lose is followed up, and never excused as less precise.
  const Judgement tenfold = tolerance.judge(row({1.2}));
  EXPECT_TRUE(tenfold.mismatches.empty());
  EXPECT_EQ(tenfold.near.size(), 1U);
  EXPECT_FALSE(tolerance.judge(row({3})).mismatches.at(0).imprecise);
}

}  // namespace
}  // namespace fusecheck
