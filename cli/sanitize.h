// Runs a case under NVIDIA's compute-sanitizer.
#pragma once

#include "fuzz/check.h"

namespace fusecheck {

// Adds a finding for each of its four tools that reports an error. Throws an InputError if it is
// not installed.
void sanitize(const WorkerSetup& setup, const Space& space, const Case& subject,
              TargetRecord& record);

}  // namespace fusecheck
