// What the sweep plans, and how it keeps to its budget.
#include "fuzz/sweep.h"

#include "harness/cases/corpus.h"
#include "harness/signature/solver.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

std::vector<Case> swept_cases(const Space& space, uint64_t seed) {
  SeededChoices choices(seed);
  std::vector<Case> cases;
  for (const SweepStep& step : plan_sweep(space, choices, true))
    cases.push_back(case_for(space, step, sizes_at(space, step, kMaxSize)));
  return cases;
}

bool is_run_in_full(const Case& subject) { return !subject.circumstances.dry; }

TEST(Sweep, TakesEachTriplePastTwoTilesWithARemainder) {
  const Space space = space_of("x[A, B], y[C, D]");
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Case> cases = swept_cases(space, seed);
    for (size_t left_out = 0; left_out < 4; ++left_out) {
      EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& subject) {
        for (size_t size = 0; size < 4; ++size) {
          const bool is_large = subject.sizes[size] > 256 && subject.sizes[size] % 64 != 0;
          if (is_large != (size != left_out)) return false;
        }
        return is_run_in_full(subject);
      }));
    }
  }
}

TEST(Sweep, MakesEachSizeLongInEachDtypeWithBackward) {
  const Space space = space_of("x[..., D], weight[D]");
  const std::vector<Case> cases = swept_cases(space, 1);
  for (const Dtype dtype : space.info.dtypes) {
    for (size_t size = 0; size < 2; ++size) {
      EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& subject) {
        return is_run_in_full(subject) && subject.dtype == dtype && subject.sizes[size] > 65535 &&
               subject.arguments[1].requires_grad && subject.gradients[0].present;
      }));
    }
  }
}

TEST(Sweep, MakesEachSizeLongBothDenseAndStrided) {
  Space space = space_of("a[N, D], b[N, D]");
  for (uint64_t seed = 0; seed < 12; ++seed) {
    space.info.dtypes.resize(3 - seed / 4);
    const std::vector<Case> cases = swept_cases(space, seed);
    for (size_t size = 0; size < 2; ++size) {
      for (const bool strided : {false, true}) {
        EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& subject) {
          return is_run_in_full(subject) && subject.sizes[size] > 65535 &&
                 std::ranges::all_of(subject.arguments, [&](const TensorCase& tensor) {
                   return strided ? has_trait(tensor, TraitKind::stepped) : tensor.traits.empty();
                 });
        }));
      }
    }
  }
}

TEST(Sweep, LetsLongSumsGrowInEachHalfType) {
  const std::vector<Case> cases = swept_cases(space_of("x[..., D], weight[D]"), 1);
  for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16}) {
    for (size_t size = 0; size < 2; ++size) {
      EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& subject) {
        return is_run_in_full(subject) && subject.dtype == dtype && subject.sizes[size] > 65535 &&
               subject.arguments[0].values.shift > 0 && subject.gradients[0].values.shift > 0;
      }));
    }
  }
}

TEST(Sweep, PassesAGridsLimitWithSizesThatCannotAlone) {
  const Space space = space_of("x[B, H, D] where B <= 4096, H <= 64");
  EXPECT_TRUE(std::ranges::any_of(swept_cases(space, 1), [](const Case& subject) {
    return subject.sizes[0] * subject.sizes[1] > 65535 && subject.circumstances.dry;
  }));
}

TEST(Sweep, FreezesEachArgumentThatHasAGradientAlone) {
  std::set<std::string> frozen;
  for (const Case& subject :
       swept_cases(space_of("x[N, D], t[N]: int64 in 0..D, w[D], b[D]?"), 1)) {
    std::string names;
    for (const TensorCase& tensor : subject.arguments) {
      if (tensor.present && is_floating(tensor.dtype) && !tensor.requires_grad)
        names += tensor.name;
    }
    frozen.insert(names);
  }
  EXPECT_EQ(frozen, (std::set<std::string>{"", "b", "w", "x"}));
}

TEST(Sweep, GivesCasesThatSurviveAFile) {
  const Space space = space_of(kEverything);
  SeededChoices choices(3);
  for (const SweepStep& step : plan_sweep(space, choices, true)) {
    const CaseFile file{.target = "test",
                        .signature = kEverything,
                        .subject = case_for(space, step, sizes_at(space, step, 8))};
    const std::string text = format_case_file(file);
    EXPECT_EQ(format_case_file(parse_case_file(text)), text);
  }
}

// Returns the modelled seconds, for a kernel that takes so many instructions for each element.
double run_sweep(const Space& space, double instructions, Account& account) {
  Sweep sweep(space, 1, std::nullopt, 60);
  double seconds = 0;
  const auto observe = [&](const Planned& planned) {
    Attempt attempt{planned.subject};
    const auto elements = static_cast<double>(element_count(planned.subject.sizes));
    attempt.outcome.effort.runs = 1;
    if (is_run_in_full(planned.subject))
      attempt.outcome.emulated.instructions = static_cast<uint64_t>(instructions * elements);
    sweep.observe(planned, &attempt);
    return seconds_spent(attempt.subject, attempt.outcome);
  };
  while (!sweep.finished()) {
    if (const std::optional<Planned> planned = sweep.next(0)) seconds += observe(*planned);
    observe({simplest_case(space)});
  }
  sweep.describe(account);
  return seconds;
}

TEST(Sweep, LowersSizesToKeepToItsBudgetAndSaysSo) {
  const Space space = space_of("x[N, D]");
  Account cheap;
  Account costly;
  EXPECT_LT(run_sweep(space, 1, cheap), 21);
  EXPECT_LT(run_sweep(space, 3000, costly), 21);
  EXPECT_GT(cheap.full_steps, cheap.planned_steps * 3 / 4);
  EXPECT_LT(costly.full_steps, costly.planned_steps / 2);
}

}  // namespace
}  // namespace fusecheck
