// One call of a kernel or a reference, forward and backward.
#pragma once

#include "fusecheck/target.h"
#include "harness/cases/space.h"
#include "harness/findings/symptom.h"
#include "harness/tolerance/results.h"

namespace fusecheck {

using Tensors = std::vector<at::Tensor>;
using CallValues = std::vector<detail::Value>;

class Call {
 public:
  // `arguments` has an entry for each of the case's, undefined for None.
  Call(const Space& space, const Case& subject, Tensors arguments);

  // `more` follows the arguments.
  void forward(const Callable& function, const Tensors& more = {});
  // Casts each output for which there is a narrower dtype.
  void narrow_outputs(const std::vector<std::optional<Dtype>>& dtypes);
  std::vector<OutputInfo> describe_outputs() const;
  // Appends the outputs and the written arguments.
  void read_outputs(Results& results) const;

  // One for each output that takes a gradient.
  Tensors zero_gradients() const;
  // `upstream` has an entry for each output, undefined where none is sent. The graph is kept.
  void backward(const Tensors& upstream);
  // Appends those of the oldest backward that has not been read.
  void read_gradients(Results& results);
  // The outputs, the written arguments and the last gradients, as they are now.
  Results held_results() const;

 private:
  void append_gradients(const Tensors& gradients, Results& results) const;

  const Space& space_;
  const Case& subject_;
  Tensors arguments_;
  std::vector<size_t> differentiated_;  // arguments
  Tensors leaves_;
  Tensors outputs_;
  std::vector<Tensors> gradients_;  // of each backward
  size_t read_ = 0;
};

detail::Value value_of(const Scalar& scalar);
// The case's scalars and these tensors, in call order.
CallValues in_call_order(const Signature& signature, const Case& subject, const Tensors& tensors);
// Replaces each tensor that is there by `change(its index among the signature's, the tensor)`.
template <class F>
CallValues with_tensors(const Signature& signature, CallValues values, F change) {
  for (size_t i = 0; i < signature.call_order.size(); ++i) {
    size_t index = signature.call_order[i].index;
    if (auto* tensor = std::get_if<at::Tensor>(&values[i])) *tensor = change(index, *tensor);
    if (auto* list = std::get_if<Tensors>(&values[i])) {
      for (at::Tensor& element : *list) element = change(index++, element);
    }
  }
  return values;
}
void append_values(const Tensors& tensors, std::vector<detail::Value>& values);
// Passes as many values as the function declares. Throws an InputError if there are too few.
Tensors invoke(const Callable& function, const std::vector<detail::Value>& values);

}  // namespace fusecheck
