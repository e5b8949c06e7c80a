// The shrinker reaches exact minima, and the explanation names what a failure needs.
#include "harness/shrink/shrinker.h"

#include <cstring>

#include "harness/cases/values.h"
#include "harness/common/names.h"
#include "harness/shrink/explanation.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

// From several failing starts, expects these sizes and this explanation.
void expect_minimum(const std::function<bool(const Case&)>& fails, const Sizes& sizes,
                    const std::string& needs) {
  Space space = space_of("x[N, D], w[K, D]?, causal in {false, true}, window in 0..200");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  const RunCase run = [&](Case& subject) {
    return fails(subject) ? Outcome{.symptoms = {symptom}} : Outcome{};
  };
  int starts = 0;
  for (uint64_t number = 100; number < 20'000 && starts < 10; ++number) {
    const Case start = property_case(space, 3, number);
    if (start.misuse || !fails(start)) continue;
    ++starts;
    Probe probe(run, symptom, {});
    const Case smallest = shrink(space, {start, symptom}, probe).subject;
    EXPECT_EQ(smallest.sizes, sizes);
    std::vector<std::string> texts;
    for (const Need& need : explain(space, smallest, {}, probe)) texts.push_back(need.text);
    EXPECT_EQ(join(texts, "; "), needs);
  }
  EXPECT_EQ(starts, 10);
}

TEST(Shrinker, FindsAThreshold) {
  expect_minimum([](const Case& c) { return c.sizes[1] >= 37; }, {1, 37, 1}, "D ≥ 37");
}

TEST(Shrinker, FindsOneExactSize) {
  expect_minimum([](const Case& c) { return c.sizes[0] == 33; }, {33, 1, 1}, "N = 33");
}

TEST(Shrinker, FindsRelations) {
  expect_minimum([](const Case& c) { return c.sizes[1] > c.sizes[2]; }, {1, 2, 1}, "D > K");
  expect_minimum([](const Case& c) { return c.sizes[0] == c.sizes[1] && c.sizes[0] > 2; },
                 {3, 3, 1}, "N = D");
}

TEST(Shrinker, FindsScalarsAndOptions) {
  expect_minimum(
      [](const Case& c) {
        return c.dtype == Dtype::bfloat16 && c.arguments[1].present &&
               std::get<int64_t>(c.scalars[1].value) >= 12;
      },
      {1, 1, 1}, "w is given; the dtype is bfloat16; window = 12");
}

TEST(Shrinker, FindsALayout) {
  expect_minimum(
      [](const Case& c) { return c.arguments[0].layout.strides[0] == 0 && c.sizes[0] > 1; },
      {2, 1, 1}, "x has stride 0 in dimension N; N ≥ 2");
}

TEST(Explanation, TellsEqualValuesFromAZeroStride) {
  Space space = space_of("x[N]");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  for (const TraitKind kind : {TraitKind::expanded, TraitKind::broadcast}) {
    Case subject = resized(space, simplest_case(space), 0, 2).value();
    subject.arguments[0].traits = {{kind, -1}};
    resolve(space, subject);
    const RunCase run = [&](Case& c) {
      const auto bytes = build_elements(c.arguments[0], c.arguments);
      const bool equal = c.sizes[0] > 1 && std::memcmp(bytes.data(), &bytes[4], 4) == 0;
      return equal ? Outcome{.symptoms = {symptom}} : Outcome{};
    };
    Probe probe(run, symptom, {});
    const std::vector<Need> needs = explain(space, subject, {}, probe);
    ASSERT_FALSE(needs.empty());
    EXPECT_EQ(needs[0].text, kind == TraitKind::expanded ? "x has equal values in dimension N"
                                                         : "x has equal values everywhere");
    EXPECT_FALSE(needs_layout(needs));
    EXPECT_EQ(likely_cause(symptom, needs), "");
  }
}

TEST(Explanation, RulesOutARelationWithoutDoublingBothSizes) {
  const Space space = space_of("x[N, D]");
  int64_t largest = 0;
  const RunCase run = [&](Case& c) {
    largest = std::max(largest, largest_argument(c));
    return c.sizes[1] >= 100 ? Outcome{.symptoms = {{Kind::bounds}}} : Outcome{};
  };
  Probe probe(run, {Kind::bounds}, {});
  const std::vector<Need> needs =
      explain(space, resized(space, simplest_case(space), 1, 100).value(), {}, probe);
  ASSERT_EQ(needs.size(), 1);
  EXPECT_EQ(needs[0].text, "D ≥ 100");
  EXPECT_LE(largest, 100 * 100);
}

// A loss over one class is zero, unless a further term is switched on.
TEST(Explanation, LeavesWhatOnlyMakesResultsNonZeroOutOfTheCause) {
  Space space = space_of("x[V], term in {false, true}, faulty in {false, true}");
  space.info.backward = false;
  const Symptom symptom{Kind::output};
  const RunCase run = [&](Case& c) {
    if (c.sizes[0] < 2 && !std::get<bool>(c.scalars[0].value))
      return Outcome{.status = Status::loose, .reason = kAllZeros};
    return std::get<bool>(c.scalars[1].value) ? Outcome{.symptoms = {symptom}} : Outcome{};
  };
  Case by_term = simplest_case(space);
  by_term.scalars[1].value = true;
  const Case by_size = resized(space, by_term, 0, 2).value();
  by_term.scalars[0].value = true;
  Probe probe(run, symptom, {});
  const std::vector<Need> with_size = explain(space, by_size, {}, probe);
  const std::vector<Need> with_term = explain(space, by_term, {}, probe);
  EXPECT_EQ(std::ranges::count(with_size, "V ≥ 2", &Need::text), 1);
  EXPECT_EQ(cause_of(symptom, with_size), cause_of(symptom, with_term));
  EXPECT_TRUE(has_needs(space, by_term, with_size));
  EXPECT_TRUE(has_needs(space, by_size, with_term));
  EXPECT_FALSE(has_needs(space, simplest_case(space), with_size));
}

TEST(Shrinker, HoldsTheKindFixed) {
  const Space space = space_of("x[N]");
  const RunCase run = [](Case& c) {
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
  const RunCase run = [&](Case& c) {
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
