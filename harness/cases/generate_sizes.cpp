// Chooses sizes: the edges where kernels change path, within a budget that keeps most cases small.
#include <algorithm>
#include <utility>

#include "harness/cases/generator.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

constexpr double kMaxWork = 1 << 23;
constexpr double kMaxWideWork = 1 << 13;
// A GPU spends at least a warp on a row, however short.
constexpr double kRowCost = 32;

// 64 covers a warp and a tile; larger ones are worth their cost less often.
int64_t choose_edge(Choices& choices) {
  const int64_t power = int64_t{8} << choices.weighted({16, 16, 24, 12, 5, 2, 1});
  return power + choices.one_of({0, 1, -1});
}

// A row of a real model. It takes several warps and an unrolled loop's body, and costs little.
int64_t choose_wide_size(Choices& choices) {
  const int64_t unit = choices.one_of({256, 512, 1024});
  return unit * choices.between(1, 3) + choices.one_of({0, 0, 1, -1, 8, -24, 100});
}

// Moves one size towards `wanted`, unless the case's work would then pass `budget`.
bool try_size(const Space& space, Case& subject, size_t size, int64_t wanted, double budget) {
  Sizes before =
      std::exchange(subject.sizes, with_size_near(space.signature, subject.sizes, size, wanted));
  if (estimate_work(space, subject) <= budget) return true;
  subject.sizes = std::move(before);
  return false;
}

bool share_a_size(const Expression& size, const TensorParameter& tensor, size_t count) {
  for (size_t name = 0; name < count; ++name) {
    const auto mentions = [&](const Expression& other) { return other.mentions(name); };
    if (mentions(size) && std::ranges::any_of(tensor.dimensions, mentions)) return true;
  }
  return false;
}

}  // namespace

int64_t choose_size(const Space& space, Choices& choices, const Case& subject, size_t size) {
  const bool named = size < subject.size_names.size();
  const int64_t least = simplest_size(space.signature, size);
  const std::vector<int64_t> marks =
      named ? landmarks(space.signature, subject.sizes, size) : std::vector<int64_t>{1};
  const uint64_t limited = marks.back() > 1 ? 20 : 1;
  const std::vector<int64_t>& constants = space.info.constants;
  if (!constants.empty() && choices.one_in(24))
    return std::min(choices.one_of(constants) + choices.one_of({0, 1, -1}), kMaxSize);
  switch (choices.weighted({16, 30, 14, 16, 10, 4, 3, 2, limited, limited / 2, 1})) {
    case 0: return least;
    case 1: return choices.between(1, 4);
    case 2: return choices.one_of({5, 6, 7, 11, 13, 17, 19, 23, 29, 37, 43, 67, 97, 131});
    case 3: return choose_edge(choices);
    case 4: return choices.one_of({8, 4}) * choices.between(1, 12);
    case 5: return choices.between(1, 160);
    case 6: return choices.one_of(subject.sizes);
    case 7: return 0;
    case 8: return choices.one_of(marks) + choices.one_of({0, 0, -1});
    case 9: return choices.between(marks.front(), marks.back() + least);
    default: return choices.between(1, 1024);
  }
}

int64_t choose_long_size(Choices& choices) {
  const int64_t edge =
      std::array{1024, 2048, 4096, 8192, 32768, 65535}[choices.weighted({64, 12, 4, 2, 1, 1})];
  return edge + (choices.one_in(4) ? choices.between(1, edge / 2) : choices.one_of({1, 0, 3, 8}));
}

// As if each argument were multiplied with another along the dimensions that they share.
double estimate_work(const Space& space, const Case& subject) {
  const auto length = [](int64_t size) { return static_cast<double>(std::max<int64_t>(size, 1)); };
  const size_t count = subject.size_names.size();
  double work = 1;
  for (const TensorParameter& first : space.signature.tensors) {
    const Shape shape = shape_of(first, subject);
    double elements = shape.empty() ? 1 : 1 + kRowCost / length(shape.back());
    for (const int64_t size : shape) elements *= length(size);
    for (const TensorParameter& second : space.signature.tensors) {
      double product = elements;
      for (const Expression& size : second.dimensions) {
        if (size.form == Expression::Form::number || share_a_size(size, first, count)) continue;
        product *= length(size.evaluate(subject.sizes));
      }
      work = std::max(work, product);
    }
  }
  for (size_t size = 0; size < count; ++size) {
    const bool in_a_shape = std::ranges::any_of(space.signature.tensors, [&](const auto& tensor) {
      return share_a_size({.form = Expression::Form::size, .value = static_cast<int64_t>(size)},
                          tensor, count);
    });
    const int power = space.growth[size] == 0 ? 2 : space.growth[size];
    for (int more = in_a_shape ? 1 : 0; more < power; ++more) work *= length(subject.sizes[size]);
  }
  return work;
}

void choose_sizes(const Space& space, Choices& choices, bool small, Case& subject) {
  if (space.signature.has_leading()) {
    subject.sizes.resize(subject.sizes.size() + choices.weighted({2, 5, 4, 2}), 1);
  }
  if (subject.sizes.empty()) return;
  std::vector<size_t> order(subject.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < order.size(); ++i) {
    std::swap(order[i], order[i + choices.below(order.size() - i)]);
  }

  // The first size is outside the budget, so that any value that the limits allow can appear.
  const double least = estimate_work(space, subject);
  const double most = std::max(small ? 4096 : kMaxWork, (small ? 2 : 16) * least);
  const size_t reach = choices.weighted({119, 8, 1});
  if (reach != 1 || !try_size(space, subject, order[0], choose_wide_size(choices),
                              std::min(most, kMaxWideWork))) {
    const int64_t first =
        reach == 2 ? choose_long_size(choices) : choose_size(space, choices, subject, order[0]);
    try_size(space, subject, order[0], first, most);
  }

  const double share = std::array{1024, 4096, 32768, 262144}[choices.weighted({240, 138, 21, 1})];
  const double work = estimate_work(space, subject);
  const double budget =
      std::min(most, std::max({share, (work > kMaxWork / 256 ? 1.1 : 2.1) * work, 16 * least}));
  for (size_t i = 1; i < order.size(); ++i) {
    const int64_t wanted = choose_size(space, choices, subject, order[i]);
    if (!try_size(space, subject, order[i], wanted, budget)) {
      try_size(space, subject, order[i], choices.between(1, 3), budget);
    }
  }
}

}  // namespace fusecheck
