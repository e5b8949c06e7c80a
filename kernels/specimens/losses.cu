// The device side of the softmax specimens.
#include "kernels/masked_softmax/masked_softmax.cuh"

namespace kernels {

// In a row that is masked throughout, these scores are as good as any.
struct FiniteMask : SoftmaxSteps {
  static constexpr float kMasked = -10000;
};

template void launch_with<FiniteMask>(const SoftmaxLaunch&, void*);

}  // namespace kernels
