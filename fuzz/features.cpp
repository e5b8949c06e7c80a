#include "fuzz/features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "harness/cases/work.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

enum class Source : uint8_t {
  launch,
  distance,
  nearness,
  size,
  scalar,
  tensor,
  layout,
  values,
  calls,
  finding
};

template <class... Parts>
void add(Features& features, Source source, Parts... parts) {
  auto hash = static_cast<uint64_t>(source);
  ((hash = mix(hash, static_cast<uint64_t>(parts))), ...);
  features.push_back(hash % kFeatures);
}

void add_trace(const Trace& trace, Features& features) {
  for (const uint32_t edge : trace.edges) features.push_back(edge % kFeatures);
  for (const KernelLaunch& launch : trace.launches) {
    add(features, Source::launch, launch.variant, std::bit_width(launch.threads));
    for (size_t axis = 0; axis < launch.grid.size(); ++axis)
      add(features, Source::launch, launch.variant, axis,
          (std::bit_width(launch.grid[axis]) + 1) / 3);
  }
  for (const Comparison& comparison : trace.comparisons) {
    const uint64_t left = comparison.left;
    const uint64_t distance = std::min(left - comparison.right, comparison.right - left);
    if (comparison.constant && comparison.right > 16 && distance < 16)
      add(features, Source::distance, comparison.site, std::bit_width(distance));
  }
}

void add_traits(const Case& subject, Features& features) {
  for (size_t i = 0; i < subject.sizes.size(); ++i) {
    const auto size = static_cast<uint64_t>(subject.sizes[i]);
    add(features, Source::size, i, std::bit_width(size), size % 8 == 0);
  }
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    const Scalar& value = subject.scalars[i].value;
    const auto* whole = std::get_if<int64_t>(&value);
    const auto* real = std::get_if<double>(&value);
    uint64_t summary = real != nullptr ? std::ilogb(*real) : std::hash<Scalar>{}(value);
    if (whole != nullptr) summary = std::bit_width(static_cast<uint64_t>(*whole));
    add(features, Source::scalar, i, summary);
  }
  for_each_tensor(subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
    const size_t which = 2 * index + (is_gradient ? 1 : 0);
    add(features, Source::tensor, which, tensor.dtype, tensor.requires_grad);
    add(features, Source::values, which, tensor.values.family);
    for (const Trait& trait : tensor.traits)
      add(features, Source::layout, which, trait.kind, trait.dim);
  });
  const Circumstances& run = subject.circumstances;
  add(features, Source::calls, run.calls, run.backward_twice, run.tunes);
}

}  // namespace

Features features_of(const Case& subject, const Outcome& outcome) {
  bool fit = (outcome.status == Status::judged || outcome.status == Status::loose) &&
             !subject.misuse && std::ranges::none_of(outcome.symptoms, &Symptom::costly);
  // Strides that a person wrote hold for one shape only.
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    fit = fit && !has_trait(tensor, TraitKind::custom);
  });
  Features features;
  if (!fit) return features;
  add_trace(outcome.trace, features);
  add_traits(subject, features);
  add(features, Source::nearness, subject.dtype,
      std::ilogb(std::clamp(outcome.nearness, 0x1p-6, 4.0)));
  for (const Symptom& symptom : outcome.symptoms) add(features, Source::finding, symptom.kind);
  return features;
}

uint8_t cost_of(const Space& space, const Case& subject) {
  return static_cast<uint8_t>(std::clamp(std::ilogb(estimate_work(space, subject)) - 10, 0, 32));
}

Features FeatureTable::add(const Features& features, uint8_t cost) {
  Features better;
  for (const uint32_t feature : features) {
    if (cost + 2 > costs_[feature]) continue;
    if (std::exchange(costs_[feature], cost) == kUnseen) ++size_;
    better.push_back(feature);
  }
  return better;
}

}  // namespace fusecheck
