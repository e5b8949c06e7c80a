#include "harness/axes/generator.h"

#include <algorithm>
#include <utility>

#include "harness/cases/misuse.h"
#include "harness/cases/work.h"

namespace fusecheck {
namespace {

constexpr double kMaxWork = 1 << 23;

// Moves one size towards `wanted`, unless the case's work would then pass `budget`.
bool try_size(const Space& space, Case& subject, size_t size, int64_t wanted, double budget) {
  Sizes before = subject.sizes;
  set_size(space, subject, size, wanted);
  if (estimate_work(space, subject) <= budget) return true;
  subject.sizes = std::move(before);
  return false;
}

// Within a budget that keeps most cases small.
void draw_sizes(const Space& space, Choices& choices, bool small, Case& subject) {
  if (space.signature.has_leading())
    subject.sizes.resize(subject.sizes.size() + choices.weighted({2, 5, 4, 2}), 1);
  if (subject.sizes.empty()) return;
  std::vector<size_t> order(subject.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  choices.shuffle(order);

  // The first size is outside the budget, so that any value that the limits allow can appear.
  const double least = estimate_work(space, subject);
  const double most = std::max(small ? 4096 : kMaxWork, (small ? 2 : 16) * least);
  try_size(space, subject, order[0], choose_size(space, choices, subject, order[0]), most);

  const double share = std::array{1024, 4096, 32768, 262144}[choices.weighted({240, 138, 21, 1})];
  const double work = estimate_work(space, subject);
  const double budget =
      std::min(most, std::max({share, (work > kMaxWork / 256 ? 1.1 : 2.1) * work, 16 * least}));
  for (size_t i = 1; i < order.size(); ++i) {
    if (!try_size(space, subject, order[i], choose_size(space, choices, subject, order[i]), budget))
      try_size(space, subject, order[i], choices.between(1, 3), budget);
  }
}

void draw_options(const Axes& axes, Choices& choices, Case& subject) {
  draw_topic(axes, Topic::option, choices, subject);
  resolve(axes.space, subject);
}

void draw_rest(const Axes& axes, Choices& choices, Case& subject) {
  for (const Topic topic :
       {Topic::gradient, Topic::layout, Topic::values, Topic::indices, Topic::circumstance})
    draw_topic(axes, topic, choices, subject);
  draw_seeds(choices, subject);
}

}  // namespace

void draw_topic(const Axes& axes, Topic topic, Choices& choices, Case& subject) {
  // Some cases are plain throughout, for the fast paths; some are odd throughout, for the pairs.
  uint64_t odd_in_24 = 24;
  if (topic == Topic::layout) odd_in_24 = std::array{0, 6, 12, 19}[choices.weighted({2, 3, 4, 2})];
  if (topic == Topic::values) odd_in_24 = std::array{0, 3, 8}[choices.weighted({4, 4, 2})];
  for (const Axis& axis : axes.all) {
    if (axis.topic != topic || choices.below(24) >= odd_in_24) continue;
    do {
      axis.draw(choices).set(subject, choices);
    } while (topic == Topic::layout && choices.one_in(3));  // real bugs need two or three at once
  }
}

Case generate(const Axes& axes, Choices& choices, bool small) {
  return generate(axes, choices, choices, small);
}

Case generate(const Axes& axes, Choices& for_sizes, Choices& choices, bool small) {
  const Space& space = axes.space;
  Case subject = base_case(space);
  set_dtype(subject, for_sizes.one_of(space.info.dtypes));
  draw_sizes(space, for_sizes, small, subject);
  draw_options(axes, choices, subject);
  // A misused argument stands alone, so that nothing else can be the reason for a refusal.
  if (choices.one_in(small ? 12 : 48) && !subject.arguments.empty() &&
      !space.skips(Kind::unvalidated))
    choose_misuse(space, choices, subject);
  if (subject.misuse) {
    subject.gradients.clear();
  } else {
    draw_rest(axes, choices, subject);
    draw_topic(axes, Topic::whole, choices, subject);
  }
  resolve(space, subject);
  return subject;
}

Case generate_like(const Axes& axes, const Case& model, Choices& choices) {
  Case subject = base_case(axes.space);
  set_dtype(subject, model.dtype);
  subject.sizes = model.sizes;
  draw_options(axes, choices, subject);
  draw_rest(axes, choices, subject);
  resolve(axes.space, subject);
  return subject;
}

}  // namespace fusecheck
