// The launchers of attention: out = softmax(q k^T / sqrt(D)) v, with grouped key and value heads.
// Under `causal`, query i sees the keys up to i, and may see only the last of those.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

constexpr int kMaxHeadWidth = 128;
constexpr int64_t kNoWindow = INT64_MAX;

// Tensors are [batch, heads, sequence, features].
struct AttentionForward {
  Element element;
  View q;
  View k;
  View v;
  View out;
  float* lse;  // the log of each query's softmax denominator
  bool causal;
  int64_t window = kNoWindow;  // how many earlier keys a query sees
  View offsets{};              // int32: where each packed sequence begins, and the end; or None
};

struct AttentionBackward {
  Element element;
  AttentionForward forward;
  View dout;
  View dq;
  View dk;
  View dv;
  float* delta;  // workspace: out · dout for each query
};

struct AttentionSteps;

// Both passes take this path where they can. Backward's `dout` must be vectorisable too.
inline bool suits_tensor_cores(const AttentionForward& a) {
  return a.element != Element::float32 && row_count(a.q) > 0 && a.window == kNoWindow &&
         a.offsets.data == nullptr && are_vectorisable(a.q, a.k, a.v);
}
void launch_on_tensor_cores(const AttentionForward& arguments, void* stream);
void launch_on_tensor_cores(const AttentionBackward& arguments, void* stream);

}  // namespace kernels
