#include "harness/cases/each_layout.h"

#include "harness/cases/layout.h"
#include "harness/common/names.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

constexpr size_t kGradients = 3;
constexpr int64_t kMostWholeElements = 1 << 16;
constexpr int64_t kFirstDim = -60;  // wraps round to the first of a shape of any rank up to 6

// Neighbours get different amounts, since a kernel may take one's strides for the other's.
Trait trait_for(TraitKind kind, size_t index) {
  const auto turn = static_cast<int64_t>(index % 3);
  switch (kind) {
    case TraitKind::sliced: return {kind, -1, 32 * (1 + turn)};
    case TraitKind::permuted: return {kind, -1, -2};
    case TraitKind::stepped: return {kind, -1, 2 + turn};
    case TraitKind::offset: return {kind, -1, 1 + 2 * turn};
    case TraitKind::expanded: return {kind, kFirstDim};
    case TraitKind::unit_stride: return {kind, kFirstDim, 1001};
    case TraitKind::far: return {kind, kFirstDim, 2};
    default: return {kind};
  }
}

// No stride counts in a dimension of size 1.
Case dense_case(const Space& space) {
  Case subject = simplest_case(space);
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    if (subject.sizes[size] == 1) subject = resized(space, subject, size, 2).value_or(subject);
  }
  for (size_t output = 0; output < kGradients && space.info.backward; ++output)
    subject.gradients.push_back(plain_gradient(output));
  resolve(space, subject);
  return subject;
}

Case at_largest_sizes(const Space& space, Case subject) {
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    const std::vector<int64_t> marks = landmarks(space.signature, subject.sizes, size);
    if (!marks.empty()) subject = resized(space, subject, size, marks.back()).value_or(subject);
  }
  return subject;
}

}  // namespace

std::vector<Case> each_layout(const Space& space) {
  std::vector<Case> cases{dense_case(space)};
  const auto add = [&](TraitKind kind, bool upstream) {
    Case subject = cases[0];
    if (kind == TraitKind::unit_stride && !subject.sizes.empty())
      subject = resized(space, subject, 0, 1).value_or(subject);
    for_each_tensor(subject, [&](TensorCase& tensor, bool is_gradient, size_t index) {
      if (is_gradient != upstream ||
          !space.allows(kind, upstream ? nullptr : &space.signature.tensors[index]))
        return;
      tensor.traits = {trait_for(kind, index)};
      if (!upstream) fit_traits(tensor);
    });
    resolve(space, subject);
    if (!contains(cases, subject)) cases.push_back(std::move(subject));
  };
  if (Case whole = at_largest_sizes(space, cases[0]);
      whole != cases[0] && largest_argument(whole) <= kMostWholeElements)
    cases.push_back(std::move(whole));
  add(TraitKind::broadcast, true);
  for (const TraitKind kind : {TraitKind::sliced, TraitKind::permuted, TraitKind::stepped,
                               TraitKind::expanded, TraitKind::offset, TraitKind::unit_stride}) {
    add(kind, true);
    add(kind, false);
  }
  add(TraitKind::far, false);
  return cases;
}

}  // namespace fusecheck
