// ATen operations on a stream that is being recorded into a graph.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusecheck {

using BoxedKernel = void (*)(const c10::OperatorHandle&, c10::Stack*);

// Leaves results of the right forms, which each replay fills through `run`. Raises for an operation
// that the host would have to wait for.
void record_operator(const c10::OperatorHandle& op, c10::Stack* stack, BoxedKernel run);

}  // namespace fusecheck
