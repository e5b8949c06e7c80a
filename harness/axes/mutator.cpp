#include "harness/axes/mutator.h"

#include "harness/axes/generator.h"
#include "harness/cases/work.h"

namespace fusecheck {
namespace {

void change_size(const Space& space, Case& subject, Choices& choices) {
  if (space.signature.has_leading() && choices.one_in(8))
    subject.sizes.resize(subject.size_names.size() + choices.below(kMaxLeading + 1), 2);
  if (subject.sizes.empty()) return;
  const size_t size = choices.below(subject.sizes.size());
  const int64_t now = subject.sizes[size];
  const std::array values{choose_size(space, choices, subject, size),
                          now + choices.one_of({1, -1, 2, -2, 4, 8, 32}), 2 * now, (now + 1) / 2};
  set_size(space, subject, size, values[choices.weighted({30, 20, 8, 8})]);
}

// One of those that a case has one level of, whatever its sizes. Null if there is none.
const Axis* choose_axis(const Axes& axes, Choices& choices) {
  std::vector<const Axis*> some;
  for (const Axis& axis : axes.all) {
    // A new dtype may cost a compile.
    if (axis.topic == Topic::dtype && axes.space.info.compiles && !choices.one_in(4)) continue;
    if (axis.topic != Topic::size && axis.topic != Topic::whole)
      some.insert(some.end(), axis.topic == Topic::layout ? 4 : 1, &axis);
  }
  return some.empty() ? nullptr : choices.one_of(some);
}

// A stored case may lack some of its gradients.
void complete(const Space& space, Case& subject) {
  for (size_t i = subject.gradients.size(); i < space.outputs.size() && space.info.backward; ++i)
    subject.gradients.push_back(plain_gradient(i));
}

// Most cases stay small, as the generator's do.
Case finished(const Axes& axes, Case subject, Choices& choices) {
  make_seldom_costly(subject, choices);
  const double budget =
      std::array{1024, 4096, 32768, 1 << 18, 1 << 23}[choices.weighted({5600, 3900, 470, 28, 2})];
  if (!fit_budget(axes.space, subject, budget, std::nullopt, choices))
    return generate(axes, choices);
  return subject;
}

}  // namespace

void make_seldom_costly(Case& subject, Choices& choices) {
  subject.circumstances.late = choices.one_in(256);
  if (choices.one_in(8)) return;
  for_each_tensor(subject, [](TensorCase& tensor, bool, size_t) {
    std::erase_if(tensor.traits, [](const Trait& trait) { return trait.kind == TraitKind::far; });
  });
  subject.circumstances.tiled.reset();
  if (subject.circumstances.calls == Calls::replayed) subject.circumstances.calls = Calls::once;
}

bool fit_budget(const Space& space, Case& subject, double budget, std::optional<size_t> kept,
                Choices& choices) {
  for (size_t tries = 0; tries <= 4 * subject.sizes.size(); ++tries) {
    const double work = estimate_work(space, subject);
    if (work <= budget || work <= 16 * estimate_work(space, simplest_case(space))) {
      resolve(space, subject);
      return largest_argument(subject) <= kMaxElements;
    }
    const size_t size = choices.below(subject.sizes.size());
    if (size != kept) set_size(space, subject, size, subject.sizes[size] / 4 + 1);
  }
  return false;
}

Case mutate(const Axes& axes, Case subject, Choices& choices) {
  complete(axes.space, subject);
  const size_t change = choices.weighted({axes.space.info.compiles ? 7U : 28U, 50, 8, 6});
  if (change == 0) change_size(axes.space, subject, choices);
  if (const Axis* axis = change == 1 ? choose_axis(axes, choices) : nullptr)
    (choices.one_in(4) ? axis->levels[0] : axis->draw(choices)).set(subject, choices);
  if (change == 2) draw_seeds(choices, subject);
  if (change == 3) subject = generate_like(axes, subject, choices);
  subject.circumstances.draws = subject.circumstances.schedule = choices.below(1 << 16);
  return finished(axes, std::move(subject), choices);
}

Case cross(const Axes& axes, Case subject, const Case& donor, Choices& choices) {
  complete(axes.space, subject);
  const size_t size = choices.below(4 * subject.sizes.size() + 1);
  if (size < std::min(subject.sizes.size(), donor.sizes.size())) {
    set_size(axes.space, subject, size, donor.sizes[size]);
  } else if (const Axis* axis = choose_axis(axes, choices)) {
    for (const AxisLevel& level : axis->levels) {
      if (level.has && level.has(donor)) level.set(subject, choices);
    }
  }
  return finished(axes, std::move(subject), choices);
}

}  // namespace fusecheck
