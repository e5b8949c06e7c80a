// RapidCheck supplies the randomness and the Gen. Its own search loop and shrinking are not used: a
// run must go on after a failure, and the shrinker must also work on a case read from a file.
#include "fuzz/property_driver.h"

#include <rapidcheck.h>

#include "harness/cases/generator.h"

namespace fusecheck {
namespace {

class RandomChoices : public Choices {
 public:
  explicit RandomChoices(const rc::Random& random) : random_(random) {}
  uint64_t below(uint64_t count) override { return random_.next() % count; }

 private:
  rc::Random random_;
};

rc::Gen<Case> cases_of(const Space& space) {
  return [&space](const rc::Random& random, int size) {
    RandomChoices choices(random);
    return rc::shrinkable::just(generate(space, choices, size < rc::kNominalSize));
  };
}

}  // namespace

Case property_case(const Space& space, uint64_t seed, uint64_t number) {
  const auto size = static_cast<int>(std::min<uint64_t>(number, rc::kNominalSize));
  return cases_of(space)(rc::Random({seed, number, 0, 0}), size).value();
}

}  // namespace fusecheck
