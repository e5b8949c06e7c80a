// One call of a kernel or a reference, forward and backward.
#pragma once

#include "fusecheck/target.h"
#include "harness/cases/space.h"
#include "harness/checks/results.h"

namespace fusecheck {

using Tensors = std::vector<at::Tensor>;

class Call {
 public:
  // `arguments` has an entry for each of the case's, undefined for None.
  Call(const Space& space, const Case& subject, Tensors arguments);

  void forward(const Callable& function);
  std::vector<OutputInfo> describe_outputs() const;
  // Appends the outputs and the written arguments.
  void read_outputs(Results& results) const;

  // `upstream` has an entry for each output, undefined where none is sent. The graph is kept.
  void backward(const Tensors& upstream);
  void read_gradients(Results& results) const;

 private:
  const Space& space_;
  const Case& subject_;
  Tensors arguments_;
  std::vector<size_t> differentiated_;  // arguments
  Tensors leaves_;
  Tensors outputs_;
  Tensors gradients_;
};

// Whether the case sends some gradient to some argument.
bool has_backward(const Case& subject);

}  // namespace fusecheck
