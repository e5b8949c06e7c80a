// Turns shapes and traits into strides, offsets and storages.
#pragma once

#include "harness/cases/case.h"

namespace fusecheck {

// Whether a trait that concerns one tensor alone can hold for this shape.
bool applies(const Trait& trait, const Shape& shape);

// Whether its steps multiply to at most 2^24, as a case file demands so that no stride overflows.
bool has_bounded_steps(const TensorCase& tensor);

// Moves each trait that does not apply to a dimension where it does, or drops it.
void fit_traits(TensorCase& tensor);

// Computes the layouts, and drops the traits that do not apply. A `custom` layout keeps its
// strides.
void lay_out(std::vector<TensorCase>& tensors);

// One past the last element that the view touches. Saturates.
int64_t end_of_view(const Shape& shape, const Layout& layout);
// As PyTorch's is_contiguous().
bool is_contiguous(const TensorCase& tensor);
// Whether the last stride is 1, whatever that size is.
bool is_last_contiguous(const TensorCase& tensor);

// Calls `visit(index, position in storage)` for each element, in row-major order.
template <class F>
void for_each_element(const Shape& shape, const Layout& layout, F visit) {
  Shape index(shape.size(), 0);
  int64_t position = layout.offset;
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(static_cast<const Shape&>(index), position);
    for (size_t axis = shape.size(); axis-- > 0;) {
      position += layout.strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= layout.strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace fusecheck
