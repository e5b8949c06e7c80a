// Where an ATen operator behaves otherwise on CUDA than its CPU kernel does.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace fusecheck {

// The one that an operator runs on. Raises as CUDA does for an argument on another, or on the CPU.
c10::Device one_device_of(const c10::FunctionSchema& schema,
                          std::span<const c10::IValue> arguments);

// Runs the operator on CPU tensors, with the dtypes of CUDA's sums and results.
void call_as_cuda_does(const c10::OperatorHandle& op, c10::Stack* stack);

}  // namespace fusecheck
