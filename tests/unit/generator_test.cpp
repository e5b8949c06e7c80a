// What the generator reaches, and that all it gives is valid.
#include "harness/axes/generator.h"

#include <set>

#include "harness/cases/layout.h"
#include "harness/cases/tiling.h"
#include "harness/cases/values.h"
#include "harness/common/names.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

template <class F>
void for_cases(const Space& space, uint64_t count, F visit) {
  const Axes axes(space);
  for (uint64_t number = 0; number < count && !testing::Test::HasFailure(); ++number) {
    Case subject = property_case(axes, 1, number);
    if (!subject.misuse) visit(subject);
  }
}

std::vector<double> numbers_of(const Case& subject, size_t argument) {
  const TensorCase& tensor = subject.arguments[argument];
  return load_numbers(build_elements(tensor, subject.arguments), tensor.dtype);
}

// Judged by the strides, so that a trait which has no effect does not count.
bool really_has(const TensorCase& tensor, const Trait& trait) {
  const Layout& layout = tensor.layout;
  const size_t axis = tensor.shape.size() + trait.dim;
  switch (trait.kind) {
    case TraitKind::unit_stride:
      return tensor.shape[axis] == 1 && layout.strides[axis] == trait.amount;
    case TraitKind::offset: return layout.offset > 0;
    case TraitKind::expanded: return layout.strides[axis] == 0;
    case TraitKind::broadcast:
      return element_count(tensor.shape) > 1 &&
             end_of_view(tensor.shape, layout) == layout.offset + 1;
    case TraitKind::repeated: return tensor.shape[axis] % trait.amount == 0;
    case TraitKind::packed:
    case TraitKind::aliased: return layout.shares.has_value();
    case TraitKind::far: return end_of_view(tensor.shape, layout) > int64_t{1} << 31;
    default: return !is_contiguous(tensor);
  }
}

std::vector<std::string> traits_of(const TensorCase& tensor) {
  std::vector<std::string> names;
  for (const Trait& trait : tensor.traits) {
    if (really_has(tensor, trait)) names.push_back(name_of(trait.kind));
  }
  if (tensor.traits.empty()) names.emplace_back("dense");
  return names;
}

TEST(Generator, ReachesEveryLayoutAndEveryPairOnTwoArguments) {
  std::set<std::pair<std::string, std::string>> pairs;
  std::set<std::string> on_gradient;
  for_cases(space_of("q[B, H, D], k[B, H, D], v[B, H, D]"), 150'000, [&](Case& subject) {
    for (const std::string& first : traits_of(subject.arguments[1])) {
      for (const std::string& second : traits_of(subject.arguments[2]))
        pairs.emplace(first, second);
    }
    subject.gradients[0].shape = subject.arguments[0].shape;
    fit_traits(subject.gradients[0]);
    lay_out(subject.gradients);
    for (const std::string& name : traits_of(subject.gradients[0])) on_gradient.insert(name);
  });
  std::vector<std::string> layouts{"dense"};
  for (const char* name : names_of(TraitKind{})) layouts.emplace_back(name);
  std::erase(layouts, "custom");
  for (const std::string& first : layouts) {
    EXPECT_EQ(on_gradient.contains(first), first != "packed" && first != "aliased") << first;
    for (const std::string& second : layouts)
      EXPECT_TRUE(pairs.contains({first, second})) << first << " and " << second;
  }
}

TEST(Generator, ReachesTheSizesThatMatter) {
  std::set<int64_t> widths;
  std::set<int64_t> limited;
  std::set<int64_t> chosen;
  for_cases(space_of("x[N, D] where N >= 0"), 100'000,
            [&](const Case& subject) { widths.insert(subject.sizes[0]); });
  for_cases(space_of("y[K], z[H] where K <= 200, H in {32, 96, 4096}"), 30'000,
            [&](const Case& subject) {
              limited.insert(subject.sizes[0]);
              chosen.insert(subject.sizes[1]);
            });
  for (const int64_t size : {0, 1, 2, 3, 7, 31, 32, 33, 127, 128, 129, 1025})
    EXPECT_TRUE(widths.contains(size)) << size;
  EXPECT_EQ(limited.size(), 200U);
  EXPECT_EQ(chosen, (std::set<int64_t>{32, 96, 4096}));
}

TEST(Generator, ZerosGiveTheSimplestCase) {
  struct Zeros : Choices {
    uint64_t below(uint64_t /*count*/) override { return 0; }
  } zeros;
  const Space space = space_of(kEverything);
  Case subject = generate(Axes(space), zeros);
  subject.gradients.clear();
  EXPECT_EQ(subject, simplest_case(space));
}

TEST(Generator, GivesOnlyValidCases) {
  const Space space = space_of(kEverything);
  for_cases(space, 1500, [&](Case& subject) {
    EXPECT_EQ(error_of([&] { adopt(space, subject); }), "no error");
    for (const TensorCase& tensor : subject.arguments) {
      EXPECT_TRUE(!tensor.present ||
                  end_of_view(tensor.shape, tensor.layout) <= tensor.layout.storage);
    }
    for (const double g : numbers_of(subject, 9)) ASSERT_TRUE(g >= -100 && g < 0) << g;
    const auto width = static_cast<double>(subject.sizes[0]);
    for (const double label : numbers_of(subject, 11))
      ASSERT_TRUE(label == -100 || (label >= 0 && label < width));
    std::vector<double> slots = numbers_of(subject, 12);
    std::erase(slots, -1);
    EXPECT_EQ(std::set(slots.begin(), slots.end()).size(), slots.size());
    const std::vector<double> offsets = numbers_of(subject, 13);
    EXPECT_TRUE(std::ranges::is_sorted(offsets) && offsets[0] == 0 &&
                offsets.back() == subject.sizes[3]);
    for (const double x : numbers_of(subject, 0)) ASSERT_TRUE(std::isfinite(x));
  });
}

TEST(Generator, PutsADominantEntryWhereAnIndexArgumentPoints) {
  int seen = 0;
  for_cases(space_of("x[N, V], target[N]: int64 in 0..V"), 2000, [&](const Case& subject) {
    const TensorCase& x = subject.arguments[0];
    if (x.values.family != Family::dominant || !x.values.dominant_at || !x.traits.empty() ||
        x.values.scale != 0)
      return;
    const std::vector<double> values = numbers_of(subject, 0);
    const auto largest = std::max_element(values.begin(), values.begin() + x.shape[1]);
    EXPECT_EQ(largest - values.begin(), numbers_of(subject, 1)[0]);
    ++seen;
  });
  EXPECT_GT(seen, 0);
}

TEST(Generator, KeepsToTheTargetsOptions) {
  const Space space(
      {"test", "x[N, D]", {Dtype::float16}, {"dense", "Offset", "far"}, {"far"}, false});
  for_cases(space, 500, [](const Case& subject) {
    EXPECT_EQ(subject.dtype, Dtype::float16);
    EXPECT_TRUE(subject.gradients.empty() && !subject.arguments[0].requires_grad);
    for (const Trait& trait : subject.arguments[0].traits) EXPECT_EQ(trait.kind, TraitKind::offset);
  });
  EXPECT_HAS(error_of([] { Space({"test", "x[N]", {Dtype::float32}, {"twisted"}}); }),
             "unknown layout 'twisted'");
}

TEST(Generator, TilesOnlyAlongSizesThatNothingElseDependsOn) {
  const Space space =
      space_of("x[B, S, G*H, K], at[B, N]: int64 in 0..S, y[M]: inout, n = N where K <= 8");
  const Case subject = simplest_case(space);
  std::set<std::string> names;
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    if (can_tile(space, subject, size)) names.insert(size_name(subject, size));
  }
  EXPECT_EQ(names, (std::set<std::string>{"B", "S", "G", "H", "M"}));
}

}  // namespace
}  // namespace fusecheck
