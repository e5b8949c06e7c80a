// RapidCheck supplies the randomness and the Gen. Its own search loop and shrinking are not used: a
// run must go on after a failure, and the shrinker must also work on a case read from a file.
#include "fuzz/sources/random.h"

#include <rapidcheck.h>

#include "harness/axes/generator.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

class RandomChoices : public Choices {
 public:
  explicit RandomChoices(const rc::Random& random) : random_(random) {}
  uint64_t below(uint64_t count) override { return random_.next() % count; }

 private:
  rc::Random random_;
};

// Where a compile costs as much as a hundred cases, only one case in this many has new sizes. The
// others take those of an earlier one, whose code is likely to be there, and vary all else.
constexpr uint64_t kCasesPerCompile = 3;

rc::Random randomness(uint64_t seed, uint64_t number) { return rc::Random({seed, number, 0, 0}); }

rc::Gen<Case> cases_of(const Axes& axes, std::optional<rc::Random> of_sizes) {
  return [&axes, of_sizes](const rc::Random& random, int size) {
    RandomChoices choices(random);
    RandomChoices earlier(of_sizes.value_or(random));
    return rc::shrinkable::just(
        generate(axes, of_sizes ? earlier : choices, choices, size < rc::kNominalSize));
  };
}

}  // namespace

Case property_case(const Axes& axes, uint64_t seed, uint64_t number) {
  uint64_t model = number;
  std::optional<rc::Random> of_sizes;
  if (axes.space.info.compiles && number % kCasesPerCompile != 0) {
    model = mix(seed, number) % (number / kCasesPerCompile + 1) * kCasesPerCompile;
    of_sizes = randomness(seed, model);
  }
  const auto size = static_cast<int>(std::min<uint64_t>(model, rc::kNominalSize));
  return cases_of(axes, of_sizes)(randomness(seed, number), size).value();
}

}  // namespace fusecheck
