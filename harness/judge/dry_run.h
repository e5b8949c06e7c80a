// Runs of cases that are too large to compute, which can still show a bad address or launch.
#pragma once

#include "harness/judge/kernel_run.h"

namespace fusecheck {

// A tiled case on the emulator, with a tensor of `elements` in each tile. It has no results, and as
// its symptom only a refused launch or an access far before a tensor.
KernelRun dry_run(Trial trial, const Inputs& inputs, const Reference& reference, int64_t elements);

// A dry case on either device. Its only symptom is a refused launch. If the kernel did not come
// through for another cause, that is the reason.
KernelRun probe_launches(const Trial& trial, const Inputs& inputs);

}  // namespace fusecheck
