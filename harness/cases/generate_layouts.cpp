// Chooses each tensor's traits. Real bugs need two or three at once, so they are combined.
#include "harness/cases/generator.h"
#include "harness/cases/layout.h"

namespace fusecheck {
namespace {

// Divisible by every rank up to 6, so that wrapping it round a shape favours no dimension.
constexpr int64_t kDimChoices = 60;

int64_t choose_dim(Choices& choices) { return -1 - choices.between(0, kDimChoices - 1); }

// Ties an argument to an earlier one of the same rank, if there is one.
void choose_link(Choices& choices, Case& subject, size_t index) {
  TensorCase& tensor = subject.arguments[index];
  std::vector<int64_t> partners;
  for (size_t other = 0; other < index; ++other) {
    const TensorCase& partner = subject.arguments[other];
    if (partner.present && partner.shape.size() == tensor.shape.size()) {
      partners.push_back(static_cast<int64_t>(other));
    }
  }
  if (partners.empty() || tensor.shape.empty()) return;
  const int64_t partner = choices.one_of(partners);
  const TensorCase& root = subject.arguments[partner];
  const size_t link = choices.weighted({3, 3, 1});
  if (link == 0) {
    tensor.traits = root.traits;  // as when K and V are both expanded, or both follow Q
  } else if (link == 1) {
    const auto rank = static_cast<int64_t>(tensor.shape.size());
    int64_t dim = -1 - choices.between(0, rank - 1);
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (root.shape[axis] != tensor.shape[axis]) dim = axis - rank;
    }
    tensor.traits.push_back({TraitKind::packed, dim, partner});
  } else {
    tensor.traits.push_back({TraitKind::aliased, -1, partner});
  }
}

}  // namespace

Trait choose_trait(Choices& choices) {
  Trait trait{static_cast<TraitKind>(choices.weighted({8, 7, 6, 5, 8, 9, 8, 2, 3, 0, 0, 1})),
              choose_dim(choices)};
  switch (trait.kind) {
    case TraitKind::unit_stride: trait.amount = choices.one_of({0, 1, 2, 3, 8, 64, 1001}); break;
    case TraitKind::offset: return {TraitKind::offset, -1, choices.one_of({1, 2, 3, 4, 8, 64})};
    case TraitKind::pitch: trait.amount = choices.one_of({1, 2, 3, 4, 8, 16}); break;
    case TraitKind::stepped: trait.amount = choices.one_of({2, 3}); break;
    case TraitKind::sliced: trait.amount = choices.one_of({1, 2, 3, 8, 16}); break;
    case TraitKind::permuted: trait.amount = choose_dim(choices); break;
    case TraitKind::repeated: trait.amount = choices.one_of({2, 2, 3, 4}); break;
    case TraitKind::broadcast: trait.dim = -1; break;
    default: break;
  }
  return trait;
}

void choose_layouts(const Space& space, Choices& choices, Case& subject) {
  // Each dimension of each tensor has an offset of its own that may wrap, so one case tries
  // several.
  const bool far = choices.one_in(24);
  // Some cases are dense throughout, for the fast paths; some are odd throughout, for the pairs.
  const uint64_t dense_weight = std::array{1000, 24, 8, 2}[choices.weighted({2, 3, 4, 2})];
  for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t index) {
    const TensorParameter* parameter = is_gradient ? nullptr : &space.signature.tensors[index];
    for (size_t count = choices.weighted({dense_weight, 5, 2, 1}); count > 0; --count) {
      tensor.traits.push_back(choose_trait(choices));
    }
    if (!is_gradient) {
      if (choices.weighted({dense_weight + 8, 4}) == 1) choose_link(choices, subject, index);
      fit_traits(tensor);
    } else if (choices.one_in(10)) {
      tensor.traits = {{TraitKind::broadcast}};
      tensor.values = {.family = Family::ones};
    }
    if (far && !choices.one_in(4)) {
      tensor.traits = {{TraitKind::far, choose_dim(choices), choices.one_of({0, 2, 6})}};
      if (!is_gradient) fit_traits(tensor);
    }
    std::erase_if(tensor.traits,
                  [&](const Trait& trait) { return !space.allows(trait.kind, parameter); });
  });
}

}  // namespace fusecheck
