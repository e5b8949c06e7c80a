// The steps that run a target's own functions on the host, and so may raise.
#pragma once

#include "harness/judge/kernel_run.h"
#include "harness/reference/reference.h"

namespace fusecheck {

// Each returns what was raised, if anything.
std::string attempt_prepare(const Trial& trial, Inputs& inputs);
std::string attempt_reference(const Trial& trial, Inputs& inputs,
                              std::optional<Reference>& reference, bool metered = false);

// Both in turn. Nothing if either raises.
std::optional<Reference> prepared_reference(const Trial& trial, Inputs& inputs);

// It reruns the reference, which must outlive it.
Tolerance tolerance_for(const Trial& trial, const Case& subject, const Reference& reference,
                        TensorCores cores);

// The kernel's outputs, for a reference that takes them.
Results outputs_among(Results results);

// Where nobody has said which arguments get a gradient, a missing one takes its true value.
void fill_optional_gradients(const Trial& trial, const Tolerance& tolerance, Results& results);

}  // namespace fusecheck
