// Sees each kernel launch on a real GPU through CUPTI, which CUDA builds of PyTorch bring with
// them.
#pragma once

#include <atomic>

#include "harness/findings/trace.h"

namespace fusecheck {

struct SeenLaunches {
  Trace trace;
  std::atomic<bool> refused = false;  // one had a configuration that CUDA does not take
};

// From now on, adds each launch to `seen`, which must live for ever. Returns false if CUPTI is
// missing, or if a profiler has it.
bool watch_launches(SeenLaunches& seen);

}  // namespace fusecheck
