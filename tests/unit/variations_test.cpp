// The cases that follow a compile, against a model of what a kernel is compiled for.
#include "fuzz/sources/variations.h"

#include "tests/unit/support.h"

namespace fusecheck {
namespace {

// The kernel has N and the count of multiprocessors as constants, and skips frozen arguments.
auto variant_of(const Case& subject) {
  return std::tuple(subject.dtype, subject.sizes[0], subject.circumstances.multiprocessors,
                    subject.arguments[0].requires_grad, subject.arguments[1].requires_grad);
}

TEST(Variations, StopChangingASizeThatTheKernelIsCompiledFor) {
  const Space space = space_of("x[N, D], weight[D]");
  const Axes axes(space);
  for (uint64_t seed = 0; seed < 5; ++seed) {
    Variations variations(axes, seed);
    std::set<decltype(variant_of({}))> compiled;
    const auto compiles = [&](const Planned& planned) {
      const bool is_new = compiled.insert(variant_of(planned.subject)).second;
      variations.observe(planned, Attempt{planned.subject}, is_new);
      return is_new;
    };
    std::set<Sizes> shapes;
    for (int64_t rows = 40; rows < 240; rows += 20) {
      Case model = simplest_case(space);
      model.sizes = {rows, 100};
      resolve(space, model);
      ASSERT_TRUE(compiles({model}));
    }
    for (const Planned& planned : variations.next_round()) compiles(planned);

    const std::vector<Planned> later = variations.next_round();
    EXPECT_EQ(later.size(), 10 * 12 - 24);
    for (const Planned& planned : later) {
      EXPECT_FALSE(compiles(planned));
      shapes.insert(planned.subject.sizes);
    }
    EXPECT_GT(shapes.size(), later.size() / 2);
    EXPECT_TRUE(variations.next_round().empty());
  }
}

}  // namespace
}  // namespace fusecheck
