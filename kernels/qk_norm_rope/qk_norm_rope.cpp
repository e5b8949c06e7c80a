#include "kernels/qk_norm_rope/qk_norm_rope.h"
#include "oracles/qk_norm_rope.h"

namespace kernels {

Tensors QkNormRope::apply(const Tensor& q, const Tensor& k, const Tensor& gain, const Tensor& cos,
                          const Tensor& sin, int64_t offset) const {
  check_rank("q", q, 3, 3);
  check_rank("cos", cos, 2, 2);
  TORCH_CHECK(cos.size(0) >= q.size(0) + offset && 2 * cos.size(1) <= q.size(2),
              "cos must have a row for each position, and be at most half as wide as a head");
  check_tensor("k", k, {q.size(0), k.size(1), q.size(2)}, q.scalar_type());
  check_tensor("gain", gain, {q.size(2)}, q.scalar_type());
  check_tensor("cos", cos, cos.sizes(), at::kFloat);
  check_tensor("sin", sin, cos.sizes(), at::kFloat);
  Tensors outputs{dense_like(q), dense_like(k)};
  run({element_of(q), view_of(q), view_of(k), view_of(gain), view_of(cos), view_of(sin), offset,
       view_of(outputs[0]), view_of(outputs[1])});
  return outputs;
}

FUSECHECK_TARGET("qk_norm_rope", function_of<QkNormRope>(&QkNormRope::apply), oracles::qk_norm_rope,
                 oracles::kQkNormRopeSignature, {.backward = false});

}  // namespace kernels
