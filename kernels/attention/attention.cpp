#include "kernels/attention/attention.h"

#include "kernels/attention/launch.h"
#include "oracles/attention.h"

namespace kernels {
namespace {

// `tensors` are q, k, v, out and lse.
AttentionForward forward_arguments(const Tensors& tensors, bool causal) {
  return {element_of(tensors[0]),
          view_of(tensors[0]),
          view_of(tensors[1]),
          view_of(tensors[2]),
          view_of(tensors[3]),
          tensors[4].data_ptr<float>(),
          causal};
}

struct AttentionFunction : torch::autograd::Function<AttentionFunction> {
  static Tensor forward(AutogradContext* context, const Attention* operation, const Tensor& q,
                        const Tensor& k, const Tensor& v, bool causal) {
    const Tensors tensors{q, k, v, dense_like(q), float_workspace(q.sizes().slice(0, 3), q)};
    launch(forward_arguments(tensors, causal), fusecheck::current_stream());
    save_operation(context, operation);
    context->save_for_backward(tensors);
    context->saved_data["causal"] = causal;
    return tensors[3];
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const Tensors saved = context->get_saved_variables();
    Tensor dout = saved_operation<Attention>(context).accept_gradient(saved[3], upstream[0]);
    const AttentionForward forward = forward_arguments(saved, context->saved_data["causal"].toBool());
    // The scores must come out as they did in forward, so backward takes the same path.
    if (suits_tensor_cores(forward) && !is_vectorisable(view_of(dout))) dout = dense_like(dout).copy_(dout);
    const Tensor dq = dense_like(saved[0]);
    const Tensor dk = dense_like(saved[1]);
    const Tensor dv = dense_like(saved[2]);
    const Tensor delta = dense_like(saved[4]);
    launch(AttentionBackward{forward,
                             view_of(dout), view_of(dq), view_of(dk), view_of(dv),
                             delta.data_ptr<float>()},
           fusecheck::current_stream());
    return {Tensor(), dq, dk, dv, Tensor()};
  }
};

FUSECHECK_TARGET("attention", function_of<Attention>(&Attention::apply), oracles::attention,
                 oracles::kAttentionSignature);

}  // namespace

Tensor Attention::apply(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) const {
  TORCH_CHECK(q.is_cuda() && q.dim() == 4 && k.dim() == 4,
              "q and k must be CUDA tensors of 4 dimensions");
  TORCH_CHECK(q.size(3) > 0 && q.size(3) <= kMaxHeadWidth, "a head must have 1 to ", kMaxHeadWidth,
              " features");
  TORCH_CHECK(k.size(1) > 0 && q.size(1) % k.size(1) == 0,
              "the key heads must divide the query heads");
  TORCH_CHECK(k.size(2) > 0, "there must be at least one key");
  check_tensor("k", k, {q.size(0), k.size(1), k.size(2), q.size(3)}, q.scalar_type());
  check_tensor("v", v, k.sizes(), q.scalar_type());
  return AttentionFunction::apply(this, q, k, v, causal);
}

}  // namespace kernels
