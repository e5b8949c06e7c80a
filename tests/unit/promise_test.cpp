// Generated and mutated cases keep what a signature promises, and still vary in all else.
#include <set>

#include "harness/axes/mutator.h"
#include "harness/cases/corpus.h"
#include "harness/cases/layout.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

template <class F>
void for_many_cases(const Space& space, F look) {
  const Axes axes(space);
  SeededChoices choices(7);
  for (uint64_t number = 0; number < 1500; ++number) {
    const Case drawn = property_case(axes, 7, number);
    if (drawn.misuse) continue;
    for (const Case& subject : {drawn, mutate(axes, drawn, choices)}) {
      if (subject.misuse) continue;  // the mutator falls back on a fresh case
      look(subject);
      Case stored = parse_case_file(
                        format_case_file(
                            {.target = "t", .signature = space.info.signature, .subject = subject}))
                        .subject;
      adopt(space, stored);
      for (size_t i = 0; i < subject.arguments.size(); ++i) {
        const TensorCase& tensor = subject.arguments[i];
        ASSERT_TRUE(tensor.present ? stored.arguments[i] == tensor : !stored.arguments[i].present);
      }
      ASSERT_EQ(stored.scalars, subject.scalars);
    }
  }
}

TEST(Promises, HoldForArgumentsAndNotForGradients) {
  const Space space =
      space_of("a[N, D]: contiguous, b[N, D]: const last_contiguous, c[..., D]: aligned 16");
  std::set<std::string> seen;
  const auto note = [&](const char* what, bool holds) { seen.insert(holds ? what : ""); };
  for_many_cases(space, [&](const Case& subject) {
    const auto& [a, b, c] =
        std::tie(subject.arguments[0], subject.arguments[1], subject.arguments[2]);
    if (element_count(a.shape) == 0 || element_count(c.shape) == 0) return;
    ASSERT_TRUE(is_contiguous(a));
    ASSERT_EQ(b.layout.strides.back(), 1);
    Shape rows = c.shape;
    rows.back() = 1;
    for_each_element(rows, c.layout, [&](const Shape&, int64_t position) {
      ASSERT_EQ(position * size_of(c.dtype) % 16, 0);
    });
    note("offset", a.layout.offset != 0);
    note("unit stride", has_trait(a, TraitKind::unit_stride));
    note("pitch", !is_contiguous(b));
    note("aligned offset", c.layout.offset != 0);
    note("aligned pitch", !is_contiguous(c));
    note("gradient", may_overlap(subject.gradients.at(0)));
  });
  EXPECT_EQ(seen, (std::set<std::string>{"", "offset", "unit stride", "pitch", "aligned offset",
                                         "aligned pitch", "gradient"}));
}

TEST(Promises, ListsShareALengthAndMayBeEmpty) {
  const Space space =
      space_of("p[N]: inout list of K, g[N]: const list of K, to in {float16, fp32}");
  std::set<int64_t> lengths;
  std::set<Scalar> dtypes;
  bool sizes_differ = false;
  for_many_cases(space, [&](const Case& subject) {
    const auto p = std::span(subject.arguments).first(kMaxListLength);
    const auto g = std::span(subject.arguments).last(kMaxListLength);
    ASSERT_TRUE(std::ranges::equal(p, g, {}, &TensorCase::present, &TensorCase::present));
    ASSERT_TRUE(std::ranges::equal(p, g, {}, &TensorCase::shape, &TensorCase::shape));
    lengths.insert(std::ranges::count(p, true, &TensorCase::present));
    sizes_differ = sizes_differ || (p[1].present && p[0].shape != p[1].shape);
    dtypes.insert(subject.scalars[0].value);
  });
  EXPECT_EQ(lengths, (std::set<int64_t>{0, 1, 2, 3, 4}));
  EXPECT_EQ(dtypes, (std::set<Scalar>{Dtype::float16, Dtype::float32}));
  EXPECT_TRUE(sizes_differ);
}

TEST(Promises, SkippedCircumstancesNeverComeUp) {
  Space space = space_of("x[N], w[N]");
  space.info.skip = {"backward_twice", "interleaved", "frozen"};
  bool twice = false;
  for_many_cases(space, [&](const Case& subject) {
    ASSERT_FALSE(subject.circumstances.backward_twice);
    ASSERT_LT(subject.history.size(), 2U);
    ASSERT_TRUE(subject.arguments[0].requires_grad);
    twice = twice || subject.circumstances.calls == Calls::twice;
  });
  EXPECT_TRUE(twice);
}

}  // namespace
}  // namespace fusecheck
