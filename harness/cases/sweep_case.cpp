// Makes a case of one of the sweep's steps.
#include <algorithm>
#include <bit>

#include "harness/cases/generator.h"
#include "harness/cases/sweep_plan.h"
#include "harness/cases/tiling.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

using Purpose = SweepStep::Purpose;

// A large case costs too much to be discarded for an overflow.
void make_values_mild(const SweepStep& step, Choices& choices, Case& subject) {
  const bool normal = step.plain || choices.one_in(2);
  for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t index) {
    Values& values = tensor.values;
    if (!is_floating(tensor.dtype)) {
      if (step.plain) values.family = step.pattern.value_or(Family::normal);
    } else if (step.purpose == Purpose::dry) {
      values = {.family = tensor.domain.kind == DomainKind::real ? Family::zeros : Family::constant,
                .seed = values.seed};
    } else if (step.numbers == SweepStep::Numbers::shifted) {
      values = {.seed = values.seed};
      values.shift = 1;
      values.scale = -2;  // a long sum still fits float16
    } else if (step.numbers == SweepStep::Numbers::opposed && !is_gradient) {
      values = {.seed = values.seed};
      values.shift = index == 0 ? -3 : 3;
      values.scale = 6;  // beyond this, rounding in the scores loosens a softmax too much
    } else if (normal || is_gradient) {
      values = {.seed = values.seed};
    } else {
      values.family = values.family == Family::dominant ? Family::dominant : Family::normal;
      values.scale = choices.between(0, 2);
      values.shift = choices.between(0, 1);
    }
  });
}

void choose_odd_layouts(const Space& space, Choices& choices, Case& subject) {
  const auto is_odd = [](const TensorCase& tensor) { return !tensor.traits.empty(); };
  for (int tries = 0; tries < 8 && !any_tensor(subject, is_odd); ++tries) {
    choose_layouts(space, choices, subject);
    for_each_tensor(subject, [](TensorCase& tensor, bool, size_t) {
      std::erase_if(tensor.traits, [](const Trait& trait) { return trait.kind == TraitKind::far; });
    });
    resolve(space, subject);
  }
}

// Each argument gets the trait in the dimension that holds the size, and each gradient in some.
void give_all(const Space& space, TraitKind kind, int64_t amount, size_t size, Choices& choices,
              Case& subject) {
  if (!space.allows(kind, nullptr)) return;
  for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t index) {
    int64_t dim = -1 - choices.between(0, 11);
    if (!is_gradient) {
      const std::optional<size_t> axis =
          axis_of_size(space.signature.tensors[index], subject, size);
      if (!axis) return;
      dim = static_cast<int64_t>(*axis) - std::ssize(tensor.shape);
    }
    tensor.traits = {{kind, dim, amount}};
  });
}

void take_options(const Space& space, size_t turn, Case& subject) {
  const Signature& signature = space.signature;
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    const std::vector<Scalar>& choices = signature.scalars[i].choices;
    if (!choices.empty()) subject.scalars[i].value = choices[turn % choices.size()];
  }
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const std::vector<Dtype> dtypes = dtypes_of(signature.tensors[i], subject.dtype);
    subject.arguments[i].present = !signature.tensors[i].optional || turn % 2 == 0;
    subject.arguments[i].dtype = dtypes[turn % dtypes.size()];
  }
}

}  // namespace

Sizes sizes_at(const Space& space, const SweepStep& step, int64_t level) {
  Sizes sizes = space.signature.simplest;
  sizes.resize(step.goal.size(), 1);
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  // Where limits tie sizes together, the largest has the last word.
  std::ranges::stable_sort(order, {}, [&](size_t size) { return step.goal[size]; });
  for (const size_t size : order) {
    int64_t wanted = step.goal[size];
    // A lower size keeps its remainder.
    if (wanted >= 2 * level && size != step.kept)
      wanted = level + (wanted - static_cast<int64_t>(std::bit_floor<uint64_t>(wanted))) % level;
    if (wanted > sizes[size] || wanted == 0)
      sizes = with_size_near(space.signature, sizes, size, wanted);
  }
  return sizes;
}

Case case_for(const Space& space, const SweepStep& step, const Sizes& sizes) {
  SeededChoices choices(step.seed);
  Case model = simplest_case(space);
  model.dtype = step.dtype;
  model.sizes = sizes;
  Case subject = generate_like(space, model, choices);
  for (TensorCase& tensor : subject.arguments) {
    tensor.present = tensor.present || !choices.one_in(2) || step.purpose != Purpose::sizes;
    tensor.requires_grad = true;
  }
  for (TensorCase& gradient : subject.gradients) gradient.present = true;
  if (step.purpose == Purpose::options) take_options(space, step.turn, subject);
  if (step.frozen) subject.arguments[*step.frozen].requires_grad = false;
  for_each_tensor(subject, [](TensorCase& tensor, bool, size_t) { tensor.traits.clear(); });
  const Circumstances drawn = subject.circumstances;
  subject.circumstances = {.placement = drawn.placement,
                           // On a GPU, this schedule also has the inputs arrive late.
                           .schedule = step.purpose == Purpose::options ? 0 : drawn.schedule,
                           .multiprocessors = drawn.multiprocessors,
                           .autotune = step.purpose == Purpose::options ? 0 : drawn.autotune % 4,
                           .dry = step.purpose == Purpose::dry,
                           .other_device = drawn.other_device};
  if (step.purpose == Purpose::tiled) subject.circumstances.tiled = step.turn;
  resolve(space, subject);
  if (!step.plain) choose_odd_layouts(space, choices, subject);
  if (step.purpose == Purpose::far) give_all(space, TraitKind::far, 6, step.turn, choices, subject);
  if (step.stepped) give_all(space, TraitKind::stepped, 2, step.turn, choices, subject);
  make_values_mild(step, choices, subject);
  resolve(space, subject);
  return subject;
}

}  // namespace fusecheck
