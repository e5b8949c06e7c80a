// Runs a user's command to its end, and leaves none of its processes behind.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

namespace fusecheck {

using Environment = std::map<std::string, std::string>;  // in place of this process's values

// Returns its status as a shell would, and passes an interrupt on to it. Throws an InputError if
// it cannot be started.
int run_command(std::vector<std::string> words, const Environment& environment,
                const std::atomic<bool>& interrupted);

}  // namespace fusecheck
