// The shrinker reaches exact minima, and the explanation names what a failure needs.
#include "harness/shrink/shrinker.h"

#include <bit>
#include <cstring>

#include "harness/cases/values.h"
#include "harness/common/names.h"
#include "harness/findings/identity.h"
#include "harness/shrink/explanation.h"
#include "reports/words.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

std::string words_for(const std::vector<Need>& needs) {
  return join(needs_of({.needs = needs}), "; ");
}

// From several failing starts, expects these sizes and this explanation.
void expect_minimum(const std::function<bool(const Case&)>& fails, const Sizes& sizes,
                    const std::string& needs) {
  Space space = space_of("x[N, D], w[K, D]?, causal in {false, true}, window in 0..200");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  const RunCase run = [&](const Case& subject) {
    return fails(subject) ? Outcome{.symptoms = {symptom}} : Outcome{};
  };
  const Axes axes(space);
  int starts = 0;
  for (uint64_t number = 100; number < 20'000 && starts < 10; ++number) {
    const Case start = property_case(axes, 3, number);
    if (start.misuse || !fails(start)) continue;
    ++starts;
    Probe probe(run, symptom, {});
    const Failure smallest = shrink(space, {start, symptom}, probe);
    EXPECT_EQ(smallest.subject.sizes, sizes);
    EXPECT_EQ(words_for(explain(space, smallest, {}, probe).needs), needs);
  }
  EXPECT_EQ(starts, 10);
}

TEST(Shrinker, FindsAThreshold) {
  expect_minimum([](const Case& c) { return c.sizes[1] >= 37; }, {1, 37, 1}, "D ≥ 37");
}

TEST(Shrinker, FindsOneExactSize) {
  expect_minimum([](const Case& c) { return c.sizes[0] == 33; }, {33, 1, 1}, "N = 33");
}

TEST(Shrinker, FindsRemainders) {
  expect_minimum([](const Case& c) { return c.sizes[0] % 64 != 0; }, {1, 1, 1}, "N % 64 ≠ 0");
  expect_minimum([](const Case& c) { return c.sizes[1] > 32 && c.sizes[1] % 32 != 0; }, {1, 33, 1},
                 "D > 32; D % 32 ≠ 0");
  expect_minimum([](const Case& c) { return !std::has_single_bit<uint64_t>(c.sizes[1]); },
                 {1, 3, 1}, "D is not a power of two");
}

TEST(Explanation, FindsAProductFromAnyOfItsFactorings) {
  const Space space = space_of("x[B, H], w[D]");
  const RunCase run = [](const Case& c) {
    return c.sizes[0] * c.sizes[1] > 65535 ? Outcome{.symptoms = {{Kind::launch}}} : Outcome{};
  };
  for (const Sizes& sizes : {Sizes{300, 300, 5}, Sizes{70000, 1, 1}, Sizes{3, 30000, 2}}) {
    Case start = simplest_case(space);
    start.sizes = sizes;
    resolve(space, start);
    Probe probe(run, {Kind::launch}, {});
    const Failure smallest = shrink(space, {start, {Kind::launch}}, probe);
    EXPECT_EQ(words_for(explain(space, smallest, {}, probe).needs), "B × H > 65,535");
  }
}

TEST(Explanation, NamesWhatAnIndexTensorHolds) {
  Space space = space_of("x[T], cu[B + 1]: int32 offsets to T");
  space.info.backward = false;
  const auto fails = [](const Case& c) {
    return has_pattern(c, c.arguments[1], Pattern::empty_segment);
  };
  const RunCase run = [&](const Case& c) {
    return fails(c) ? Outcome{.symptoms = {{Kind::bounds}}} : Outcome{};
  };
  const Axes axes(space);
  int starts = 0;
  for (uint64_t number = 100; starts < 10; ++number) {
    const Case start = property_case(axes, 3, number);
    if (start.misuse || !fails(start)) continue;
    ++starts;
    Probe probe(run, {Kind::bounds}, {});
    const Explanation found =
        explain(space, shrink(space, {start, {Kind::bounds}}, probe), {}, probe);
    EXPECT_EQ(words_for(found.cause.needs), "cu has an empty segment");
  }
}

TEST(Shrinker, NeverSlipsToAKnownCause) {
  const Space space = space_of("x[N, D]");
  const auto is_known = [](const Case& c, const Symptom&) { return c.sizes[0] == 1; };
  const RunCase run = [](const Case& c) {
    return c.sizes[0] == 1 || c.sizes[1] > 40 ? Outcome{.symptoms = {{Kind::output}}} : Outcome{};
  };
  Case start = simplest_case(space);
  start.sizes = {70, 70};
  Probe probe(run, {Kind::output}, {}, is_known);
  EXPECT_EQ(shrink(space, {start, {Kind::output}}, probe).subject.sizes, (Sizes{2, 41}));
}

TEST(Shrinker, FindsRelations) {
  expect_minimum([](const Case& c) { return c.sizes[1] > c.sizes[2]; }, {1, 2, 1}, "D > K");
  expect_minimum([](const Case& c) { return c.sizes[1] > c.sizes[2] + 2; }, {1, 4, 1}, "D > K + 2");
  expect_minimum([](const Case& c) { return c.sizes[0] == c.sizes[1] && c.sizes[0] > 2; },
                 {3, 3, 1}, "N = D");
}

TEST(Shrinker, FindsScalarsAndOptions) {
  expect_minimum(
      [](const Case& c) {
        return c.dtype == Dtype::bfloat16 && c.arguments[1].present &&
               std::get<int64_t>(c.scalars[1].value) >= 12;
      },
      {1, 1, 1}, "w is given; the dtype is bfloat16; window ≥ 12");
}

TEST(Shrinker, FindsALayout) {
  expect_minimum(
      [](const Case& c) { return c.arguments[0].layout.strides[0] == 0 && c.sizes[0] > 1; },
      {2, 1, 1}, "x has stride 0 in dimension N");
}

TEST(Explanation, TellsEqualValuesFromAZeroStride) {
  Space space = space_of("x[N]");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  for (const TraitKind kind : {TraitKind::expanded, TraitKind::broadcast}) {
    Case subject = resized(space, simplest_case(space), 0, 2).value();
    subject.arguments[0].traits = {{kind, -1}};
    resolve(space, subject);
    const RunCase run = [&](const Case& c) {
      const auto bytes = build_elements(c.arguments[0], c.arguments);
      const bool equal = c.sizes[0] > 1 && std::memcmp(bytes.data(), &bytes[4], 4) == 0;
      return equal ? Outcome{.symptoms = {symptom}} : Outcome{};
    };
    Probe probe(run, symptom, {});
    const Explanation found = explain(space, {subject, symptom}, {}, probe);
    ASSERT_FALSE(found.needs.empty());
    EXPECT_EQ(describe(found.needs[0]), kind == TraitKind::expanded
                                            ? "x has equal values in dimension N"
                                            : "x has equal values everywhere");
    EXPECT_FALSE(has_need<LayoutNeed>(found.needs));
    EXPECT_EQ(likely_cause({symptom, subject, found.cause}), "");
  }
}

TEST(Explanation, KeepsItsQuestionsCheap) {
  const Space space = space_of("x[N, D]");
  int64_t largest = 0;
  const RunCase run = [&](const Case& c) {
    largest = std::max(largest, largest_argument(c));
    return c.sizes[1] >= 100 ? Outcome{.symptoms = {{Kind::bounds}}} : Outcome{};
  };
  Probe probe(run, {Kind::bounds}, {});
  const Failure failure{resized(space, simplest_case(space), 1, 100).value(), {Kind::bounds}};
  EXPECT_EQ(words_for(explain(space, failure, {}, probe).needs), "D ≥ 100");
  EXPECT_LE(largest, 1 << 18);
}

// A loss over one class is zero, unless a further term is switched on.
TEST(Explanation, LeavesWhatOnlyMakesResultsNonZeroOutOfTheCause) {
  Space space = space_of("x[V], term in {false, true}, faulty in {false, true}");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  const RunCase run = [&](const Case& c) {
    if (c.sizes[0] < 2 && !std::get<bool>(c.scalars[0].value))
      return Outcome{.status = Status::loose, .reason = {Why::all_zeros}};
    return std::get<bool>(c.scalars[1].value) ? Outcome{.symptoms = {symptom}} : Outcome{};
  };
  Case by_term = simplest_case(space);
  by_term.scalars[1].value = true;
  const Case by_size = resized(space, by_term, 0, 2).value();
  by_term.scalars[0].value = true;
  Probe probe(run, symptom, {});
  const Explanation with_size = explain(space, {by_size, symptom}, {}, probe);
  EXPECT_HAS(words_for(with_size.needs), "V ≥ 2");
  EXPECT_EQ(with_size.cause, explain(space, {by_term, symptom}, {}, probe).cause);
  const Finding known{.cause = with_size.cause, .explained = true};
  EXPECT_TRUE(is_same_finding(known, sighting_of(symptom, by_term, false)));
  EXPECT_FALSE(is_same_finding(known, sighting_of(symptom, simplest_case(space), false)));
}

TEST(Shrinker, HoldsTheKindFixed) {
  const Space space = space_of("x[N]");
  const RunCase run = [](const Case& c) {
    return Outcome{.symptoms = {{c.sizes[0] >= 9 ? Kind::bounds : Kind::output}}};
  };
  Probe probe(run, {Kind::bounds}, {});
  Case start = simplest_case(space);
  start.sizes = {500};
  EXPECT_EQ(shrink(space, {start, {Kind::bounds}}, probe).subject.sizes, Sizes{9});
}

TEST(Shrinker, KeepsToItsBudgetAndRunsNoCaseTwice) {
  const Space space = space_of("x[N, D]");
  std::vector<Case> seen;
  const RunCase run = [&](const Case& c) {
    EXPECT_FALSE(contains(seen, c));
    seen.push_back(c);
    return c.sizes[0] >= 300 ? Outcome{.symptoms = {{Kind::output}}} : Outcome{};
  };
  Probe probe(run, {Kind::output}, {.runs = 20});
  Case start = simplest_case(space);
  start.sizes = {900, 900};
  shrink(space, {start, {Kind::output}}, probe);
  EXPECT_EQ(seen.size(), 20U);
}

}  // namespace
}  // namespace fusecheck
