#include "harness/cases/mutator.h"

#include "harness/cases/generator.h"
#include "harness/cases/layout.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxMutatedTraits = 4;

void set_size(const Space& space, Case& subject, size_t size, int64_t wanted) {
  subject.sizes =
      with_size_near(space.signature, subject.sizes, size, std::max<int64_t>(wanted, 0));
}

void change_size(const Space& space, Case& subject, Choices& choices) {
  if (space.signature.has_leading() && choices.one_in(8))
    subject.sizes.resize(subject.size_names.size() + choices.below(kMaxLeading + 1), 2);
  if (subject.sizes.empty()) return;
  const size_t size = choices.below(subject.sizes.size());
  const int64_t now = subject.sizes[size];
  switch (choices.weighted({30, 20, 8, 8, 1})) {
    case 0: return set_size(space, subject, size, choose_size(space, choices, subject, size));
    case 1: return set_size(space, subject, size, now + choices.one_of({1, -1, 2, -2, 4, 8, 32}));
    case 2: return set_size(space, subject, size, 2 * now);
    case 3: return set_size(space, subject, size, (now + 1) / 2);
    default: return set_size(space, subject, size, choose_long_size(choices));
  }
}

void change_dtype(Case& subject, Dtype dtype) {
  for (TensorCase& tensor : subject.arguments) {
    if (tensor.dtype == subject.dtype) tensor.dtype = dtype;
  }
  subject.dtype = dtype;
}

void change_traits(const Space& space, Case& subject, Choices& choices) {
  if (subject.arguments.empty()) return;
  const size_t at = choices.below(subject.arguments.size() + subject.gradients.size());
  const bool is_gradient = at >= subject.arguments.size();
  TensorCase& tensor =
      tensor_at(subject, is_gradient, is_gradient ? at - subject.arguments.size() : at);
  std::vector<Trait>& traits = tensor.traits;
  if (!traits.empty() && (traits.size() >= kMaxMutatedTraits || choices.one_in(2))) {
    traits.erase(traits.begin() + choices.between(0, std::ssize(traits) - 1));
    if (choices.one_in(2)) return;
  }
  const Trait trait = choose_trait(choices);
  if (!space.allows(trait.kind, is_gradient ? nullptr : &space.signature.tensors[at])) return;
  traits.push_back(trait);
  if (is_gradient) {
    tensor.fitted = false;
  } else {
    fit_traits(tensor);
  }
}

void take_from_tensor(TensorCase& tensor, const TensorCase& donor, Choices& choices) {
  switch (choices.weighted({3, 3, 1, 1})) {
    case 0: tensor.values = donor.values; break;
    case 1: tensor.traits = donor.traits; break;
    case 2: tensor.requires_grad = donor.requires_grad; break;
    default: tensor = donor;
  }
}

void take_part(const Space& space, Case& subject, const Case& donor, Choices& choices) {
  const auto some = [&](const auto& ours, const auto& theirs, auto take) {
    if (const size_t count = std::min(ours.size(), theirs.size()); count > 0)
      take(choices.below(count));
  };
  switch (choices.weighted({8, 3, 3, 2, 2, 1})) {
    case 0:
      return some(subject.arguments, donor.arguments, [&](size_t i) {
        take_from_tensor(subject.arguments[i], donor.arguments[i], choices);
      });
    case 1:
      return some(subject.gradients, donor.gradients, [&](size_t i) {
        subject.gradients[i] = donor.gradients[i];
        subject.gradients[i].fitted = false;
      });
    case 2:
      return some(subject.scalars, donor.scalars,
                  [&](size_t i) { subject.scalars[i] = donor.scalars[i]; });
    case 3: subject.circumstances = donor.circumstances; return;
    case 4:
      return some(subject.sizes, donor.sizes,
                  [&](size_t i) { set_size(space, subject, i, donor.sizes[i]); });
    default: subject.arguments = donor.arguments;
  }
}

// Most cases stay small, as the generator's do.
Case finished(const Space& space, Case subject, Choices& choices) {
  make_seldom_costly(subject, choices);
  const double budget =
      std::array{1024, 4096, 32768, 1 << 18, 1 << 23}[choices.weighted({5600, 3900, 470, 28, 2})];
  if (!fit_budget(space, subject, budget, std::nullopt, choices)) return generate(space, choices);
  return subject;
}

}  // namespace

void make_seldom_costly(Case& subject, Choices& choices) {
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

Case mutate(const Space& space, Case subject, Choices& choices) {
  // New sizes or a new dtype may cost a compile.
  const uint64_t reshapes = space.info.compiles ? 1 : 4;
  switch (choices.weighted({7 * reshapes, reshapes, 28, 30, 6})) {
    case 0: change_size(space, subject, choices); break;
    case 1: change_dtype(subject, choices.one_of(space.info.dtypes)); break;
    case 2: change_traits(space, subject, choices); break;
    case 3: take_part(space, subject, generate_like(space, subject, choices), choices); break;
    default: subject = generate_like(space, subject, choices);
  }
  // A GPU's rarer checks go by the schedule, which must therefore not run in the family.
  subject.circumstances.schedule = choices.below(1 << 16);
  return finished(space, std::move(subject), choices);
}

Case cross(const Space& space, Case subject, const Case& donor, Choices& choices) {
  take_part(space, subject, donor, choices);
  return finished(space, std::move(subject), choices);
}

}  // namespace fusecheck
