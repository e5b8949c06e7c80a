// Sees each kernel launch on a real GPU through CUPTI, which CUDA builds of PyTorch bring with
// them.
#pragma once

#include "harness/findings/trace.h"

namespace fusecheck {

// From now on, adds each launch to `trace`, which must live for ever. Returns false if CUPTI is
// missing, or if a profiler has it.
bool watch_launches(Trace& trace);

}  // namespace fusecheck
