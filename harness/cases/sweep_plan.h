// The sweep: the cases that every search runs on purpose, since chance seldom draws them.
// docs/passes.md lists its steps.
#pragma once

#include "harness/cases/choices.h"
#include "harness/cases/space.h"

namespace fusecheck {

// Past two tiles of 128.
constexpr int64_t kTwoTiles = 256;
// Past a grid's second and third axis.
constexpr int64_t kLongSize = 65537;

struct SweepStep {
  enum class Purpose : uint8_t {
    options,  // a small case with the `turn`-th of every choice
    gauge,    // measures the smallest steady error that shows
    sizes,
    far,    // most tensors reach past element 2^31
    empty,  // one size is zero
    dry,    // only its launches are checked
    tiled,  // along the size `turn`
  };

  enum class Numbers : uint8_t {
    mild,
    shifted,  // they have a mean, so that sums grow
    opposed,  // large, negative in the first argument and positive in the others
  };

  Purpose purpose = Purpose::sizes;
  Sizes goal;  // each is lowered as far as the cost demands
  Dtype dtype = Dtype::float32;
  uint64_t seed = 0;
  bool plain = false;  // dense tensors with normal values
  double weight = 1;   // its share of the budget
  size_t turn = 0;
  std::optional<size_t> kept;     // a size that is never lowered
  std::optional<size_t> frozen;   // an argument that needs no gradient
  std::optional<Family> pattern;  // of the integer tensors
  bool exact = false;             // it runs at its goal or not at all
  Numbers numbers = Numbers::mild;
  bool stepped = false;  // every tensor skips every other element along the size `turn`
};

// With `opening`, it starts with the steps that take each dtype and each scalar's values.
std::vector<SweepStep> plan_sweep(const Space& space, Choices& choices, bool opening);

// For a kernel with a loop that has not turned twice, or a grid axis that has not passed 1.
std::vector<SweepStep> plan_longer_sizes(const Space& space, Choices& choices);
// For a kernel whose grid has stopped growing with `size` at this value.
std::vector<SweepStep> plan_past_full_grid(const Space& space, Choices& choices, size_t size,
                                           int64_t value);

// Valid sizes near the goal, with none much above `level`, which is a power of two.
Sizes sizes_at(const Space& space, const SweepStep& step, int64_t level);

Case case_for(const Space& space, const SweepStep& step, const Sizes& sizes);

}  // namespace fusecheck
