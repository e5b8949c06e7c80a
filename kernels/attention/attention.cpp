#include "kernels/attention/attention.h"
#include "oracles/attention.h"
#include "oracles/packed_attention.h"
#include "oracles/window_attention.h"

namespace kernels {

Tensor Attention::attend(const Tensor& q, const Tensor& k, const Tensor& v, bool causal,
                         int64_t window, const Tensor& offsets) const {
  TORCH_CHECK(q.is_cuda() && q.dim() == 4 && k.dim() == 4,
              "q and k must be CUDA tensors of 4 dimensions");
  TORCH_CHECK(q.size(3) > 0 && q.size(3) <= kMaxHeadWidth, "a head must have 1 to ", kMaxHeadWidth,
              " features");
  TORCH_CHECK(k.size(1) > 0 && shares_heads(q.size(1), k.size(1)),
              "the key heads must divide the query heads");
  TORCH_CHECK(k.size(2) > 0, "there must be at least one key");
  const bool is_whole = window == kNoWindow && !offsets.defined();
  check_tensor("k", k, {q.size(0), k.size(1), is_whole ? k.size(2) : q.size(2), q.size(3)},
               q.scalar_type());
  check_tensor("v", v, k.sizes(), q.scalar_type());
  return differentiable({q, k, v}, [&] {
    const Tensor out = dense_like(q);
    const Tensor lse = float_workspace(q.sizes().slice(0, 3), q);
    const auto arguments = [=] {
      return AttentionForward{element_of(q), view_of(q),   view_of(k),
                              view_of(v),    view_of(out), lse.data_ptr<float>(),
                              causal,        window,       view_of(offsets)};
    };
    run(arguments());
    return Pass{
        {out}, [=, this](const Tensors& upstream) {
          Tensor dout = accept_gradient(out, upstream[0]);
          // The scores must come out as they did in forward, so backward takes the same path.
          if (suits_tensor_cores(arguments()) && !is_vectorisable(view_of(dout)))
            dout = dense_like(dout).copy_(dout);
          Tensors gradients{dense_like(q), dense_like(k), dense_like(v)};
          const Tensor delta = dense_like(lse);
          run_backward({element_of(q), arguments(), view_of(dout), view_of(gradients[0]),
                        view_of(gradients[1]), view_of(gradients[2]), delta.data_ptr<float>()});
          return gradients;
        }};
  })[0];
}

Tensor Attention::apply(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) const {
  return attend(q, k, v, causal, kNoWindow, {});
}

Tensor Attention::in_window(const Tensor& q, const Tensor& k, const Tensor& v,
                            int64_t window) const {
  TORCH_CHECK(window >= 0, "the window must not be negative");
  return attend(q, k, v, true, window, {});
}

Tensor Attention::packed(const Tensor& q, const Tensor& k, const Tensor& v,
                         const Tensor& offsets) const {
  check_tensor("offsets", offsets, {std::max<int64_t>(offsets.numel(), 2)}, at::kInt);
  const auto as_batch = [](const Tensor& tensor) { return tensor.transpose(0, 1).unsqueeze(0); };
  return attend(as_batch(q), as_batch(k), as_batch(v), true, kNoWindow, offsets)
      .squeeze(0)
      .transpose(0, 1);
}

FUSECHECK_TARGET("attention", function_of<Attention>(&Attention::apply), oracles::attention,
                 oracles::kAttentionSignature);
FUSECHECK_TARGET("window_attention", function_of<Attention>(&Attention::in_window),
                 oracles::window_attention, oracles::kWindowAttentionSignature);
FUSECHECK_TARGET("packed_attention", function_of<Attention>(&Attention::packed),
                 oracles::packed_attention, oracles::kPackedAttentionSignature);

}  // namespace kernels
