#include "harness/cases/sweep_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/common/names.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

using Purpose = SweepStep::Purpose;
using Group = std::vector<size_t>;  // of sizes

constexpr size_t kMaxGroups = 96;  // of each kind; a signature with more gets a random sample
constexpr size_t kLeastGroupSteps = 18;
constexpr int64_t kWideSize = 1031;
constexpr int64_t kFarSize = 131;

// Head widths; hidden and MLP widths; vocabularies.
constexpr std::array<int64_t, 5> kHeadSizes{64, 128, 80, 96, 192};
constexpr std::array<int64_t, 10> kWidths{768,  1024, 1536, 2048,  3584,
                                          5120, 7168, 8192, 11008, 14336};
constexpr std::array<int64_t, 4> kVocabularies{32000, 50257, 128256, 151936};

class Planner {
 public:
  Planner(const Space& space, Choices& choices)
      : space_(space), choices_(choices), next_dtype_(choices.below(space.info.dtypes.size())) {
    Sizes simplest = space.signature.simplest;
    if (space.signature.has_leading()) simplest.push_back(1);
    for (size_t size = 0; size < simplest.size(); ++size) {
      most_.push_back(with_size_near(space.signature, simplest, size, kMaxSize)[size]);
      if (most_.back() > std::max<int64_t>(simplest[size], 16)) free_.push_back(size);
    }
  }

  void options() {
    size_t turns = std::max<size_t>(space_.info.dtypes.size(), 2);
    for (const ScalarParameter& scalar : space_.signature.scalars)
      turns = std::max(turns, scalar.choices.size());
    for (const TensorParameter& tensor : space_.signature.tensors)
      turns = std::max(turns, tensor.dtypes.size());
    for (size_t turn = 0; turn < turns; ++turn) {
      SweepStep& step = add(Purpose::options, all_at(3), true);
      step.turn = turn;
      step.dtype = space_.info.dtypes[turn % space_.info.dtypes.size()];
    }
    frozen_arguments();
    for (size_t i = 0; i < space_.info.dtypes.size(); ++i)
      add(Purpose::gauge, all_at(19), true).weight = 0.1;
  }

  // Backward often skips work by which arguments need a gradient.
  void frozen_arguments() {
    const std::vector<TensorParameter>& tensors = space_.signature.tensors;
    const Dtype dtype = space_.info.dtypes[0];
    std::vector<size_t> trained;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (space_.takes_gradient(tensors[i], dtypes_of(tensors[i], dtype)[0])) trained.push_back(i);
    }
    if (trained.size() < 2) return;
    for (const size_t argument : trained) {
      SweepStep& step = add(Purpose::options, all_at(3), true);
      step.dtype = dtype;
      step.frozen = argument;
    }
  }

  // Each pair and triple past two tiles, and all sizes as large as they can be together.
  void together() {
    std::vector<Group> groups = groups_of(2);
    std::ranges::move(groups_of(3), std::back_inserter(groups));
    if (free_.size() == 1) groups = {free_};
    const size_t rounds = groups.empty() ? 0 : (kLeastGroupSteps - 1) / groups.size() + 1;
    for (size_t round = 0; round < std::min(rounds, 3 * space_.info.dtypes.size()); ++round) {
      for (const Group& group : groups) {
        Sizes goal = small_sizes();
        for (const size_t size : group) goal[size] = with_remainder(size, kTwoTiles);
        if (round % 3 == 2) goal[choices_.one_of(group)] = kWideSize;
        add(Purpose::sizes, std::move(goal), choices_.one_in(2));
      }
      next_dtype_ += groups.size() % space_.info.dtypes.size() == 0 ? 1 : 0;
    }
    for (size_t i = 0; i < space_.info.dtypes.size(); ++i) {
      add(Purpose::sizes, all_at(kTwoTiles), true);  // round sizes take the fast paths
      add(Purpose::sizes, all_at(kWideSize), i % 2 == 1);
    }
  }

  // Dense in the first dtype. The others take turns at a step and at layouts drawn at random.
  void long_sizes() {
    const std::vector<Dtype>& dtypes = space_.info.dtypes;
    const size_t others = std::max<size_t>(dtypes.size() - 1, 1);
    const size_t first = choices_.below(others);
    for (size_t i = 0; i <= others; ++i) {
      for (const size_t size : free_) {
        const bool stepped = i == 1 + (first + size) % others;
        SweepStep& step = add(Purpose::sizes, one_at(size, kLongSize + choices_.one_of({0, 2, 7})),
                              i == 0 || stepped);
        step.dtype = dtypes[i % dtypes.size()];
        step.weight = 2;
        step.turn = size;
        step.stepped = stepped;
      }
    }
  }

  // A sum that is kept in a half type stops growing, which terms that cancel never show.
  void growing_sums() {
    for (const Dtype dtype : space_.info.dtypes) {
      for (const size_t size : size_of(dtype) < 4 ? free_ : Group()) {
        SweepStep& step = add(Purpose::sizes, one_at(size, kLongSize), true);
        step.dtype = dtype;
        step.numbers = SweepStep::Numbers::shifted;
        step.weight = 2;
      }
    }
  }

  // Scores far below zero pass a finite stand-in for minus infinity.
  void opposed_values() {
    if (space_.signature.tensors.size() < 2) return;
    for (size_t i = 0; i < space_.info.dtypes.size(); ++i)
      add(Purpose::options, all_at(3), true).numbers = SweepStep::Numbers::opposed;
  }

  // Each size past a grid's limit; and those that cannot get there alone, together.
  void grid_limits() {
    Group limited;
    for (size_t size = 0; size < most_.size(); ++size) {
      Sizes goal = all_at(1);
      goal[size] = kLongSize;
      if (most_[size] >= kLongSize) {
        add(Purpose::dry, std::move(goal), true);
      } else if (most_[size] > 1) {
        limited.push_back(size);
      }
    }
    for (size_t first = 0; first < limited.size(); ++first) {
      Sizes goal = all_at(1);
      int64_t product = 1;
      for (size_t i = 0; i < limited.size() && product < kLongSize; ++i) {
        const size_t size = limited[(first + i) % limited.size()];
        product *= goal[size] = std::min(most_[size], kLongSize / product + 1);
      }
      if (product >= kLongSize) add(Purpose::dry, std::move(goal), true);
    }
    for (const size_t a : limited) {
      for (const size_t b : limited) {
        if (a >= b || most_[a] * most_[b] < kLongSize || limited.size() == 2) continue;
        Sizes goal = all_at(1);
        goal[a] = most_[a];
        goal[b] = kLongSize / most_[a] + 1;
        add(Purpose::dry, std::move(goal), true);
      }
    }
  }

  void model_sizes() {
    for (const size_t size : free_) {
      for (const int64_t value : {choices_.one_of(kHeadSizes), int64_t{4096},
                                  choices_.one_of(kWidths), choices_.one_of(kVocabularies)}) {
        if (value > most_[size]) continue;
        Sizes goal = one_at(size, value);
        if (const size_t other = choices_.one_of(free_); other != size)
          goal[other] = value <= kTwoTiles ? 128 : 8;
        add(Purpose::sizes, std::move(goal), !choices_.one_in(3)).weight = 0.5;
      }
    }
  }

  // Empty, full, one long beside short ones, and all the same.
  void index_patterns() {
    const auto holds_indices = [](const TensorParameter& tensor) {
      return tensor.dtypes[0] && !is_floating(*tensor.dtypes[0]);
    };
    if (std::ranges::none_of(space_.signature.tensors, holds_indices)) return;
    for (const Family pattern : {Family::zeros, Family::ones, Family::dominant, Family::constant,
                                 Family::small_integers}) {
      for (const size_t size : free_) {
        SweepStep& step = add(Purpose::sizes, all_at(5), true);
        step.goal[size] = with_remainder(size, kTwoTiles);
        step.pattern = pattern;
        step.weight = 0.25;
      }
    }
  }

  // At each constant and just past it; and for a large one, two sizes whose product is.
  void constants() {
    for (const int64_t constant : space_.info.constants) {
      for (const size_t size : free_) {
        for (const int64_t value : {constant, constant + 1}) {
          if (constant <= 16 || value > most_[size]) continue;
          add(Purpose::sizes, one_at(size, value), !choices_.one_in(3)).weight = 0.25;
        }
      }
      if (constant <= kLongSize || free_.size() < 2) continue;
      Sizes goal = small_sizes();
      const std::vector<Group> pairs = groups_of(2);
      for (const size_t size : choices_.one_of(pairs))
        goal[size] = static_cast<int64_t>(std::sqrt(constant)) + 1;
      add(Purpose::sizes, std::move(goal), true);
    }
  }

  // A table of tuned configurations is keyed by a weight's shape, either way round, or by the
  // sizes.
  void table_keys() {
    for (const Shape& key : space_.info.table_keys) {
      std::vector<Sizes> goals;
      for (const std::vector<Expression>& dimensions : readings_of(key)) {
        const std::optional<Sizes> goal =
            with_dimensions(space_.signature, all_at(3), dimensions, key);
        if (!goal || contains(goals, *goal)) continue;
        add(Purpose::sizes, goals.emplace_back(*goal), true).exact = true;
      }
    }
  }

  // An offset in a loop or a later tile passes 2^31 only in a far dimension of some length.
  void far_sizes() {
    if (!space_.allows(TraitKind::far, nullptr)) return;
    for (const size_t size : free_) {
      for (size_t i = 0; i < space_.info.dtypes.size(); ++i) {
        SweepStep& step = add(Purpose::far, one_at(size, kFarSize - 3 * (i % 2)), true);
        step.turn = size;
        step.weight = 0.25;
      }
    }
  }

  // A heuristic that only a long size reaches may divide by an empty one.
  void empty_sizes() {
    for (size_t size = 0; size < space_.signature.simplest.size(); ++size) {
      if (with_size_near(space_.signature, space_.signature.simplest, size, 0)[size] != 0) continue;
      for (const size_t other : free_) {
        Sizes goal = one_at(other, kWideSize);
        goal[size] = 0;
        if (other != size) add(Purpose::empty, std::move(goal), true).weight = 0.25;
      }
    }
  }

  void tiled_sizes() {
    for (size_t size = 0; space_.large && size < most_.size(); ++size) {
      for (size_t variant = 0; variant <= most_.size(); ++variant) {
        // All the others wide, or one of them.
        Sizes goal = variant == size ? all_at(64) : all_at(variant < most_.size() ? 1 : 8);
        if (variant < most_.size() && variant != size) goal[variant] = kTwoTiles;
        goal[size] = 1;
        SweepStep& step = add(Purpose::tiled, std::move(goal), true);
        step.turn = size;
        step.weight = 0.25;
      }
    }
  }

  void longer_sizes() {
    for (const size_t size : free_) {
      if (most_[size] > kLongSize) add(Purpose::sizes, one_at(size, kMaxSize - 1), true);
    }
    for (const Group& pair : groups_of(2)) {
      Sizes goal = small_sizes();
      for (const size_t size : pair) goal[size] = with_remainder(size, 2048);
      add(Purpose::sizes, std::move(goal), true).weight = 0.5;
    }
  }

  void past_full_grid(size_t size, int64_t value) {
    for (const size_t other : free_) {
      Sizes goal = small_sizes();
      goal[other] = with_remainder(other, kTwoTiles);
      goal[size] = std::min(2 * value + 3, kMaxSize);
      add(Purpose::sizes, std::move(goal), choices_.one_in(2)).kept = size;
    }
  }

  std::vector<SweepStep> steps;

 private:
  SweepStep& add(Purpose purpose, Sizes goal, bool plain) {
    const std::vector<Dtype>& dtypes = space_.info.dtypes;
    return steps.emplace_back(SweepStep{purpose, std::move(goal),
                                        dtypes[next_dtype_++ % dtypes.size()],
                                        choices_.below(uint64_t{1} << 48U), plain});
  }

  // The dimensions that a key's numbers may stand for.
  std::vector<std::vector<Expression>> readings_of(const Shape& key) const {
    std::vector<std::vector<Expression>> readings;
    std::vector<Expression> all;
    for (const TensorParameter& tensor : space_.signature.tensors) {
      if (tensor.dimensions.size() == key.size()) {
        readings.push_back(tensor.dimensions);
        readings.emplace_back(tensor.dimensions.rbegin(), tensor.dimensions.rend());
      }
      for (const Expression& dimension : tensor.dimensions) {
        if (std::ranges::count(all, dimension.text, &Expression::text) == 0)
          all.push_back(dimension);
      }
    }
    std::ranges::sort(all, {}, &Expression::text);
    for (bool more = all.size() == key.size() && all.size() <= 3; more;
         more = std::ranges::next_permutation(all, {}, &Expression::text).found)
      readings.push_back(all);
    return readings;
  }

  Sizes all_at(int64_t value) const { return Sizes(most_.size(), value); }

  Sizes small_sizes() {
    Sizes sizes(most_.size());
    for (size_t size = 0; size < sizes.size(); ++size)
      sizes[size] =
          most_[size] <= 16 ? choices_.between(1, most_[size] + 1) : choices_.between(1, 3);
    return sizes;
  }

  Sizes one_at(size_t size, int64_t value) {
    Sizes sizes = small_sizes();
    sizes[size] = value;
    return sizes;
  }

  // An odd remainder, or one that still allows vector accesses. A limited size stops short of it.
  int64_t with_remainder(size_t size, int64_t tiles) {
    const int64_t remainder = choices_.one_of({1, 3, 7, 8, 16, 44});
    return most_[size] >= tiles + remainder ? tiles + remainder
                                            : std::max<int64_t>(most_[size] - remainder % 16, 1);
  }

  std::vector<Group> groups_of(size_t count) {
    std::vector<Group> groups;
    for (size_t a = 0; a < free_.size(); ++a) {
      for (size_t b = a + 1; b < free_.size(); ++b) {
        if (count == 2) groups.push_back({free_[a], free_[b]});
        for (size_t c = b + 1; count == 3 && c < free_.size(); ++c)
          groups.push_back({free_[a], free_[b], free_[c]});
      }
    }
    while (groups.size() > kMaxGroups)
      groups.erase(groups.begin() + choices_.between(0, std::ssize(groups) - 1));
    return groups;
  }

  const Space& space_;
  Choices& choices_;
  size_t next_dtype_;
  Sizes most_;  // for each size, with all leading dimensions as one
  Group free_;  // the sizes that can be large
};

// Deals the kinds of step out in turn, so that a run that ends early has had some of each.
std::vector<SweepStep> interleaved(const std::vector<std::vector<SweepStep>>& kinds) {
  std::vector<SweepStep> steps;
  for (size_t i = 0, before = SIZE_MAX; std::exchange(before, steps.size()) != steps.size(); ++i) {
    for (const std::vector<SweepStep>& kind : kinds) {
      if (i < kind.size()) steps.push_back(kind[i]);
    }
  }
  return steps;
}

}  // namespace

std::vector<SweepStep> plan_sweep(const Space& space, Choices& choices, bool opening) {
  Planner planner(space, choices);
  const auto take = [&](void (Planner::*kind)()) {
    (planner.*kind)();
    return std::exchange(planner.steps, {});
  };
  std::vector<SweepStep> steps = opening ? take(&Planner::options) : std::vector<SweepStep>();
  for (const std::vector<SweepStep>& part :
       {interleaved({take(&Planner::together), take(&Planner::growing_sums),
                     take(&Planner::long_sizes), take(&Planner::grid_limits),
                     take(&Planner::tiled_sizes), take(&Planner::empty_sizes),
                     take(&Planner::opposed_values)}),
        interleaved({take(&Planner::model_sizes), take(&Planner::index_patterns),
                     take(&Planner::constants), take(&Planner::table_keys),
                     take(&Planner::far_sizes)})})
    steps.insert(steps.end(), part.begin(), part.end());
  // A GPU maps each far row by itself, and such a step tries little new when it comes again.
  std::erase_if(steps, [&](const SweepStep& step) {
    return !opening && step.purpose == SweepStep::Purpose::far && !choices.one_in(16);
  });
  return steps;
}

std::vector<SweepStep> plan_longer_sizes(const Space& space, Choices& choices) {
  Planner planner(space, choices);
  planner.longer_sizes();
  return std::move(planner.steps);
}

std::vector<SweepStep> plan_past_full_grid(const Space& space, Choices& choices, size_t size,
                                           int64_t value) {
  Planner planner(space, choices);
  planner.past_full_grid(size, value);
  return std::move(planner.steps);
}

}  // namespace fusecheck
