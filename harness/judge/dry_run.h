// A tiled case on the emulator, which cannot compute 2^31 elements but can follow some addresses.
#pragma once

#include "harness/judge/kernel_run.h"

namespace fusecheck {

// It has no results, and as its symptom only a refused launch or an access far before a tensor.
KernelRun dry_run(const Trial& trial, const Inputs& inputs, const Reference& reference);

}  // namespace fusecheck
