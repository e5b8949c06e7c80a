#include "harness/cases/misuse.h"

#include <algorithm>

#include "harness/cases/work.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

constexpr double kMaxMisusedWork = 65536;

}  // namespace

// A dimension that is a product or a sum hides a condition, such as that one count divides another.
void choose_misuse(const Space& space, Choices& choices, Case& subject) {
  const auto argument = static_cast<int64_t>(choices.below(subject.arguments.size()));
  TensorCase& tensor = subject.arguments[argument];
  if (!tensor.present) return;
  subject.misuse = {.argument = argument};
  if (tensor.shape.empty() || choices.one_in(3)) return;
  const std::vector<Expression>& named = space.signature.tensors[argument].dimensions;
  std::vector<int64_t> dims;
  for (int64_t dim = -1; dim >= -std::ssize(tensor.shape); --dim) {
    const bool compound = -dim <= std::ssize(named) && !named.end()[dim].operands.empty();
    dims.insert(dims.end(), compound ? 6 : 1, dim);
  }
  subject.misuse->dim = choices.one_of(dims);
  // Beside a size of 1, one too many only broadcasts.
  subject.sizes.resize(std::min(subject.sizes.size(), subject.size_names.size() + 2));
  std::ranges::fill(subject.sizes, 1);
  std::ranges::copy(space.signature.simplest, subject.sizes.begin());
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    const Sizes before = subject.sizes;
    subject.sizes = with_size_near(space.signature, before, size,
                                   std::max(before[size], choices.between(2, 3)));
    if (estimate_work(space, subject) > kMaxMisusedWork) subject.sizes = before;
  }
}

void apply_misuse(const Misuse& misuse, TensorCase& tensor) {
  if (!misuse.dim) {
    tensor.dtype = Dtype::float64;
  } else if (const std::optional<size_t> axis = axis_of(*misuse.dim, tensor.shape)) {
    ++tensor.shape[*axis];
  }
}

Case proper_call(const Space& space, Case misused) {
  misused.misuse.reset();
  for (TensorCase& tensor : misused.arguments) tensor.requires_grad = false;
  resolve(space, misused);
  return misused;
}

}  // namespace fusecheck
