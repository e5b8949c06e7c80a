// Grouped-query attention as an autograd function: whole, in a sliding window, or on packed
// sequences.
#pragma once

#include "kernels/attention/launch.h"
#include "kernels/common/binding.h"

namespace kernels {

class Attention : public Operation<AttentionForward, AttentionSteps> {
 public:
  Tensor apply(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) const;
  Tensor in_window(const Tensor& q, const Tensor& k, const Tensor& v, int64_t window) const;
  // Tensors are [tokens, heads, features].
  Tensor packed(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& offsets) const;

  virtual bool shares_heads(int64_t queries, int64_t keys) const { return queries % keys == 0; }
  // The upstream gradient as the kernels get it. They read its strides, so any layout will do.
  virtual Tensor accept_gradient(const Tensor& /*out*/, const Tensor& dout) const { return dout; }
  virtual void run_backward(const AttentionBackward& arguments) const {
    launch_with<AttentionSteps>(arguments, fusecheck::current_stream());
  }

 private:
  Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, bool causal, int64_t window,
                const Tensor& offsets) const;
};

}  // namespace kernels
