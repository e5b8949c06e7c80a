// Cross entropy: loss = -log softmax(logits)[label], with its gradient, softmax - one_hot, in one
// pass.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct CrossEntropyLaunch {
  Element element;
  View logits;
  View labels;  // int64; a negative one is ignored
  float* losses;
  View gradient;  // None; float32; or of the logits' dtype, and then it may be the logits
};

}  // namespace kernels
