// Runs a user's command to its end, and leaves none of its processes behind.
#pragma once

#include <atomic>

#include "harness/worker/spawn.h"

namespace fusecheck {

// Returns its status as a shell would, and passes an interrupt on to it. Throws an InputError if
// it cannot be started.
int run_command(const std::vector<std::string>& words, const Environment& environment,
                const std::atomic<bool>& interrupted);

}  // namespace fusecheck
