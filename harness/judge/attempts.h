// The steps that run a target's own functions on the host, and so may raise.
#pragma once

#include "harness/judge/kernel_run.h"
#include "harness/reference/reference.h"

namespace fusecheck {

// Each returns what was raised, if anything.
std::string attempt_prepare(const Trial& trial, Inputs& inputs);
std::string attempt_reference(const Trial& trial, Inputs& inputs,
                              std::optional<Reference>& reference);

// Both in turn. Nothing if either raises.
std::optional<Reference> prepared_reference(const Trial& trial, Inputs& inputs);

}  // namespace fusecheck
