// Takes a known cause out of a failing case. If the case then still fails, it has a second one.
#include <bit>

#include "harness/cases/layout.h"
#include "harness/common/overloaded.h"
#include "harness/shrink/explanation.h"
#include "harness/shrink/inquiry.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

using Candidates = std::vector<Case>;

// Nearest first, so that the case keeps most of what a second bug may need.
Candidates other_sizes(const Space& space, const Case& subject, const SizeNeed& need) {
  Candidates candidates;
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    const bool leading = size >= subject.size_names.size() && contains(need.sizes, kLeading);
    if (!leading && !contains(need.sizes, size_name(subject, size))) continue;
    const int64_t value = subject.sizes[size];
    std::vector<int64_t> values{value + 1, need.number - 1, need.number + 1, 1};
    if (need.rule == SizeNeed::Rule::remainder && need.number > 0)
      values = {(value / need.number + 1) * need.number};
    if (need.rule == SizeNeed::Rule::not_power_of_two)
      values = {static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)))};
    if (need.rule >= SizeNeed::Rule::different) values = subject.sizes;
    for (const int64_t wanted : values) {
      Case& changed = candidates.emplace_back(subject);
      changed.sizes = with_size_near(space.signature, subject.sizes, size, wanted);
    }
  }
  return candidates;
}

Candidates other_scalars(const Space& space, const Case& subject, const std::string& name) {
  Candidates candidates;
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    if (subject.scalars[i].name != name) continue;
    const std::vector<Scalar>& choices = space.signature.scalars[i].choices;
    for (const Scalar& value : choices.empty() ? std::vector<Scalar>(1) : choices)
      candidates.emplace_back(subject).scalars[i].value = value;
  }
  return candidates;
}

// Whether the oddity is one that can meet the need.
bool serves(const Oddity& oddity, const Need& need, const Case& subject) {
  if (const auto* layout = std::get_if<LayoutNeed>(&need)) {
    const auto* odd = std::get_if<LayoutNeed>(&oddity.need);
    if (odd == nullptr) return is_circumstance(oddity.need, {Circumstance::tiled});
    if (layout->departure == Departure::far) return odd->departure == Departure::far;
    const auto& tensors = oddity.is_gradient ? subject.gradients : subject.arguments;
    const bool is_link =
        odd->departure == Departure::packed || odd->departure == Departure::aliased;
    return is_link || concerns(*layout, tensors[oddity.index], oddity.is_gradient);
  }
  if (holds_alternative<ValuesNeed>(need))
    return oddity.aspect == Aspect::values || oddity.aspect == Aspect::layout;
  if (holds_alternative<DtypeNeed>(need)) return holds_alternative<DtypeNeed>(oddity.need);
  return without_example(oddity.need) == need;
}

Candidates without_need(const Space& space, const Case& subject, const Need& need) {
  Candidates candidates = std::visit(
      Overloaded{
          [&](const SizeNeed& size) { return other_sizes(space, subject, size); },
          [&](const ScalarNeed& scalar) { return other_scalars(space, subject, scalar.name); },
          [&](const DtypeNeed& dtype) { return other_scalars(space, subject, dtype.name); },
          [&](const IndexNeed& indices) {
            const size_t index =
                std::ranges::find(subject.arguments, indices.tensor, &TensorCase::name) -
                subject.arguments.begin();
            return Candidates{
                redrawn(space, subject, index, indices.pattern, false).value_or(subject)};
          },
          [](const auto&) { return Candidates(); }},
      need);
  Case& plainer = candidates.emplace_back(subject);
  for (const Oddity& oddity : find_oddities(space, subject)) {
    if (serves(oddity, need, subject)) oddity.remove(plainer);
  }
  return candidates;
}

}  // namespace

std::optional<Case> without_cause(const Space& space, const Case& subject, const Cause& cause) {
  if (!hold(cause.needs, subject)) return subject;
  for (const Need& need : cause.needs) {
    for (Case& candidate : without_need(space, subject, need)) {
      resolve(space, candidate);
      if (!holds(need, candidate) && largest_argument(candidate) <= kMaxElements) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace fusecheck
