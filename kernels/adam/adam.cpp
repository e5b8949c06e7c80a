// The host side of AdamW.
#include "oracles/adam.h"
#include "kernels/adam/launch.h"
#include "kernels/common/binding.h"

namespace kernels {

namespace {

void adam_step(const Tensor& param, const Tensor& grad, const Tensor& m, const Tensor& v,
               double rate, double decay, int64_t step) {
  check_rank("param", param, 1, 1);
  check_tensor("grad", grad, param.sizes(), param.scalar_type());
  check_tensor("m", m, param.sizes(), at::kFloat);
  check_tensor("v", v, param.sizes(), at::kFloat);
  Operation<AdamLaunch>().run(
      {element_of(param), view_of(param), view_of(grad), view_of(m), view_of(v),
       static_cast<float>(rate), static_cast<float>(1 - rate * decay),
       static_cast<float>(1 - std::pow(0.9, step)), static_cast<float>(1 - std::pow(0.999, step))});
}

FUSECHECK_TARGET("adam", adam_step, oracles::adam, oracles::kAdamSignature, {.backward = false});

}  // namespace

}  // namespace kernels
