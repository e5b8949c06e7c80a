// ATen operations in a dry run, where tensors are too large to compute.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusecheck {

// If an argument or a result is large, leaves results of the right shapes on the stack, computes
// nothing, and returns true.
bool skip_if_large(const c10::OperatorHandle& op, c10::Stack& stack);

}  // namespace fusecheck
