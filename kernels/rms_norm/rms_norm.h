// RMSNorm with an optional residual add, as an autograd function.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/rms_norm/launch.h"

namespace kernels {

class RmsNorm {
 public:
  virtual ~RmsNorm() = default;
  Tensors apply(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& residual,
                double eps) const;

  virtual bool suits_vectors(const View& view) const { return is_vectorisable(view); }
  virtual void run_backward(const RmsNormBackward& arguments) const {
    launch(arguments, fusecheck::current_stream());
  }
};

}  // namespace kernels
