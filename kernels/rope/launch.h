// The launcher of rotary position embedding, for Q and K together. Each pair (a, b) of a head's
// first 2R features becomes (a cos - b sin, b cos + a sin); the tail is copied.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

// Tensors are [batch, heads, sequence, features]. A destination may be its own source.
struct RopeLaunch {
  Element element;
  View q;
  View k;
  View q_out;
  View k_out;
  View cos;  // float32 [positions, R]
  View sin;
  View positions;    // int64 [batch, sequence], or None for 0, 1, 2, ...
  bool interleaved;  // pairs are (2i, 2i + 1) and not (i, R + i)
  bool inverse;      // the transposed rotation, which is the backward pass
};

// `Tail` maps each feature that is not rotated.
template <class Tail>
void launch_rope(const RopeLaunch& arguments, void* stream);
struct KeepTail;

}  // namespace kernels
