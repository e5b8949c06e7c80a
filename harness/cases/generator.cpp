#include "harness/cases/generator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "harness/cases/misuse.h"
#include "harness/common/names.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

Scalar choose_scalar(const ScalarParameter& parameter, Choices& choices, const Sizes& sizes) {
  if (parameter.formula) return {};
  if (!parameter.choices.empty()) return choices.one_of(parameter.choices);
  const double low = parameter.range.low.evaluate(sizes);
  const double high = parameter.range.high.evaluate(sizes);
  const size_t place = choices.weighted({1, 1, 1, 2, 5});
  if (place == 0) return {};  // resolves to the simplest
  if (parameter.is_floating_range()) {
    if (place <= 2) return place == 1 ? low : high;
    return low + (high - low) * static_cast<double>(choices.below(1024)) / 1024;
  }
  const auto first = static_cast<int64_t>(low);
  const auto last = static_cast<int64_t>(high) - 1;
  if (place <= 2) return place == 1 ? first : last;
  return choices.between(first, place == 3 ? std::min(last, first + 8) : last);
}

int64_t choose_scale(Choices& choices, Dtype dtype) {
  const Limits limits = limits_of(dtype == Dtype::float64 ? Dtype::float32 : dtype);
  switch (choices.weighted({12, 12, 4, 1})) {
    case 0: return 0;
    case 1: return choices.one_of({1, -1, 2, -2, 3, -3, 4, -4});
    case 2: return std::min<int64_t>(choices.between(-12, 12), std::ilogb(limits.largest) - 3);
    default: return choices.between(std::ilogb(limits.smallest), std::ilogb(limits.largest) - 2);
  }
}

void choose_values(const Space& space, Choices& choices, Case& subject) {
  const uint64_t normal_weight = std::array{1000, 12, 3}[choices.weighted({4, 4, 2})];
  for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t) {
    Values& values = tensor.values;
    values.seed += choices.below(uint64_t{1} << 32U);
    const bool bounded = !is_gradient && tensor.domain.kind != DomainKind::real;
    if (choices.weighted({bounded ? 3 : normal_weight, 3}) == 0) return;
    values.family = static_cast<Family>(choices.weighted(
        {10, 1, 2, 2, 2, 2, 2, 3, space.info.non_finite ? 4U : 0U, bounded ? 2U : 0U}));
    if (bounded) return;
    values.scale = choose_scale(choices, is_gradient ? subject.dtype : tensor.dtype);
    if (choices.one_in(4)) values.shift = choices.one_of({1, -1, 3, -3, 10, -10, 100, 1000});
    if (values.family != Family::dominant || is_gradient || !choices.one_in(2)) return;
    std::vector<int64_t> indices;
    for (size_t i = 0; i < subject.arguments.size(); ++i) {
      if (!is_floating(subject.arguments[i].dtype)) indices.push_back(static_cast<int64_t>(i));
    }
    if (!indices.empty()) values.dominant_at = choices.one_of(indices);
  });
}

// Products leave a dtype's range only where both factors are large, or both small.
void choose_common_scale(Choices& choices, Case& subject) {
  const int64_t scale = choices.one_of({1, 2, 3, 5, 7, 8, 9, -4, -8});
  for (TensorCase& tensor : subject.arguments) tensor.values.scale = scale;
}

void choose_backward(const Space& space, Choices& choices, Case& subject) {
  if (!space.info.backward) return;
  if (choices.one_in(4)) {
    for (TensorCase& tensor : subject.arguments) tensor.requires_grad = choices.below(2) == 0;
  }
  for (size_t output = 0; output < space.outputs; ++output) {
    subject.gradients.push_back(plain_gradient(output));
    if (space.outputs > 1 && choices.one_in(8)) subject.gradients.back().present = false;
  }
  subject.circumstances.backward_twice = choices.one_in(12);
}

void choose_circumstances(const Space& space, Choices& choices, Circumstances& circumstances) {
  circumstances.calls = static_cast<Calls>(choices.weighted(
      {77, 10, 5, 4, space.info.graphs ? 1U : 0U, 3, space.info.deterministic ? 50U : 0U,
       space.info.batch_invariant ? 50U : 0U}));
  circumstances.placement = static_cast<Placement>(choices.weighted({6, 1, 1}));
  circumstances.schedule = choices.below(1 << 16);
  // They come in pairs, which kernels with clusters count on.
  circumstances.multiprocessors = choices.one_of({4, 2, 2, 6, 14, 108});
  // Each configuration costs compiles, so the first few come most often.
  circumstances.autotune = choices.between(0, choices.one_in(2) ? 2 * kFirstSeparateTuning - 1 : 3);
  circumstances.tunes = choices.one_in(12);
  if (space.info.autocast)
    circumstances.autocast = static_cast<Autocast>(choices.weighted({4, 1, 1}));
  if (space.info.other_device) circumstances.other_device = choices.one_in(3);
}

void choose_arguments(const Space& space, Choices& choices, Case& subject) {
  const Signature& signature = space.signature;
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    subject.scalars[i].value = choose_scalar(signature.scalars[i], choices, subject.sizes);
  }
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    TensorCase& tensor = subject.arguments[i];
    tensor.present = !signature.tensors[i].optional || choices.one_in(2);
    tensor.dtype = choices.one_of(dtypes_of(signature.tensors[i], subject.dtype));
    tensor.requires_grad = true;
  }
  resolve(space, subject);
}

void choose_traits(const Space& space, Choices& choices, Case& subject) {
  choose_backward(space, choices, subject);
  choose_values(space, choices, subject);
  if (choices.one_in(32)) choose_common_scale(choices, subject);
  choose_layouts(space, choices, subject);
  choose_circumstances(space, choices, subject.circumstances);
}

}  // namespace

int64_t choose_similar_size(Choices& choices, int64_t size) {
  if (size <= 2) return size;
  const auto top = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const int64_t other = choices.between(top / 2 + 1, top);
  if (size % 16 == 0) return (other + 15) / 16 * 16;
  return other % 16 == 0 ? other - 1 : other;
}

Case generate_variation(const Space& space, Case model, Choices& choices, bool keeps_indices) {
  const std::vector<TensorCase> before = model.arguments;
  for_each_tensor(model, [](TensorCase& tensor, bool is_gradient, size_t index) {
    tensor.values = {.seed = plain_seed(is_gradient, index)};
  });
  choose_values(space, choices, model);
  for (size_t i = 0; i < before.size() && keeps_indices; ++i) {
    if (!is_floating(before[i].dtype)) model.arguments[i].values = before[i].values;
  }
  Circumstances drawn;
  choose_circumstances(space, choices, drawn);
  // The other sequences call the kernel with other sizes.
  const bool resizes =
      contains(std::array{Calls::interleaved, Calls::after_smaller, Calls::replayed}, drawn.calls);
  model.circumstances.calls = resizes ? Calls::twice : drawn.calls;
  model.circumstances.placement = drawn.placement;
  model.circumstances.schedule = drawn.schedule;
  model.circumstances.backward_twice = space.info.backward && choices.one_in(12);
  resolve(space, model);
  return model;
}

Case generate(const Space& space, Choices& choices, bool small) {
  return generate(space, choices, choices, small);
}

Case generate(const Space& space, Choices& for_sizes, Choices& choices, bool small) {
  Case subject = simplest_case(space);
  subject.dtype = for_sizes.one_of(space.info.dtypes);
  choose_sizes(space, for_sizes, small, subject);
  choose_arguments(space, choices, subject);
  // A misused argument stands alone, so that nothing else can be the reason for a refusal.
  if (choices.one_in(small ? 12 : 48) && !subject.arguments.empty() &&
      !space.skips(Kind::unvalidated)) {
    choose_misuse(space, choices, subject);
  }
  if (!subject.misuse) choose_traits(space, choices, subject);
  resolve(space, subject);
  if (space.large && !subject.misuse && choices.one_in(8)) choose_tiling(space, choices, subject);
  return subject;
}

Case generate_like(const Space& space, const Case& model, Choices& choices) {
  Case subject = simplest_case(space);
  subject.dtype = model.dtype;
  subject.sizes = model.sizes;
  choose_arguments(space, choices, subject);
  choose_traits(space, choices, subject);
  resolve(space, subject);
  return subject;
}

}  // namespace fusecheck
