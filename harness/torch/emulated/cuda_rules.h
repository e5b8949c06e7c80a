// Where an ATen operator behaves otherwise on CUDA than its CPU kernel does.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace fusecheck {

// Raises as CUDA does for a CPU tensor among the arguments.
void require_one_device(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments);

// Runs the operator on CPU tensors, with the dtypes of CUDA's sums and results.
void call_as_cuda_does(const c10::OperatorHandle& op, c10::Stack* stack);

}  // namespace fusecheck
