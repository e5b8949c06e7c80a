// The host side of GroupNorm.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/group_norm/launch.h"

namespace kernels {

class GroupNorm : public Operation<GroupNormLaunch> {
 public:
  Tensor apply(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t groups,
               double eps) const;

  // The elements of one channel of one sample.
  virtual int64_t plane(const Tensor& x) const { return x.size(2) * x.size(3); }
  virtual int64_t groups_in_backward(int64_t groups) const { return groups; }
};

}  // namespace kernels
