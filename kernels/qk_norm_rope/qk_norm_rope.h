// The host side of QK norm with RoPE.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/qk_norm_rope/launch.h"

namespace kernels {

class QkNormRope : public Operation<QkNormRopeLaunch, QkNormRopeSteps> {
 public:
  Tensors apply(const Tensor& q, const Tensor& k, const Tensor& gain, const Tensor& cos,
                const Tensor& sin, int64_t offset) const;
};

}  // namespace kernels
