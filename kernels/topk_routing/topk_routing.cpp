#include "kernels/topk_routing/topk_routing.h"
#include "oracles/topk_routing.h"

namespace kernels {

Tensors TopkRouting::apply(const Tensor& scores, int64_t k) const {
  check_rank("scores", scores, 2, 2);
  TORCH_CHECK(k >= 1 && k <= scores.size(1), "k must be from 1 to the number of experts");
  return differentiable({scores}, [&] {
    const Tensor gates = float_workspace({scores.size(0), k}, scores);
    const Tensor experts = at::empty(gates.sizes(), scores.options().dtype(at::kLong));
    run({element_of(scores), view_of(scores), view_of(gates), view_of(experts)});
    return Pass{{gates, experts}, [=](const Tensors& upstream) {
                  const Tensor dscores = float_workspace(scores.sizes(), scores).zero_();
                  dscores.scatter_(1, experts, upstream[0] * gates * (1 - gates));
                  return Tensors{dscores.masked_fill_(scores.isnan(), 0)};
                }};
  });
}

FUSECHECK_TARGET("topk_routing", function_of<TopkRouting>(&TopkRouting::apply),
                 oracles::topk_routing, oracles::kTopkRoutingSignature, {.non_finite = true});

}  // namespace kernels
