// The launchers of attention: out = softmax(q k^T / sqrt(D)) v, with grouped key and value heads.
// Under `causal`, query i sees the keys up to i.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

constexpr int kMaxHeadWidth = 128;

// Tensors are [batch, heads, sequence, features].
struct AttentionForward {
  Element element;
  View q;
  View k;
  View v;
  View out;
  float* lse;  // the log of each query's softmax denominator
  bool causal;
};

struct AttentionBackward {
  AttentionForward forward;
  View dout;
  View dq;
  View dk;
  View dv;
  float* delta;  // workspace: out · dout for each query
};

void launch(const AttentionForward& arguments, void* stream);
void launch(const AttentionBackward& arguments, void* stream);

}  // namespace kernels
