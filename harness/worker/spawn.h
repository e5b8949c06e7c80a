// Starts a program in a process group of its own, which ends with this process.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace fusecheck {

using Environment = std::map<std::string, std::string>;  // in place of this process's values

// The child's descriptor `to` becomes this process's `from`, or /dev/null if that is negative.
struct Redirection {
  int from = -1;
  int to = 0;
};

// Looks for the program on PATH. Throws an InputError if it cannot be started.
pid_t spawn(std::vector<std::string> words, const Environment& environment,
            const std::vector<Redirection>& redirections, const std::string& folder = "");

// The last bytes of the file that a child has written to.
std::string end_of_log(int descriptor, size_t bytes);

// The entry, and then this process's own value of a variable that lists paths.
std::string before_own(const char* variable, const std::string& entry);

// Replaces this program by another.
[[noreturn]] void become(std::vector<std::string> words);

}  // namespace fusecheck
