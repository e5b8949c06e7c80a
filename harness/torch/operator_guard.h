// Keeps the limits of PyTorch's own operators, which a wrapper calls, from being blamed on it.
#pragma once

#include "harness/cases/case.h"
#include "harness/torch/reference/interception.h"

namespace fusecheck {

// Whether the case has strides or sizes that BLAS, cuDNN or one of PyTorch's grids may not take.
bool strains_pytorch(const Case& subject);

// While it lives, PyTorch's operators get dense copies of the tensors that have far strides. The
// wrapper's own kernels still get the tensors themselves.
class OperatorGuard : public Interceptor {
 public:
  bool decompose(const Operation& operation) override;
  void intercept(const Operation& operation) override;

  std::string gave_up;  // an operator that has raised, though its arguments fit one another
};

}  // namespace fusecheck
