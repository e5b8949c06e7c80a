// The host side of top-k routing.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/topk_routing/launch.h"

namespace kernels {

class TopkRouting : public Operation<RoutingLaunch, RoutingSteps> {
 public:
  Tensors apply(const Tensor& scores, int64_t k) const;
};

}  // namespace kernels
