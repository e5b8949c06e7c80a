// Which program hosts a worker: one of our own for a library, and Python for a Python file.
#pragma once

#include "cli/arguments.h"
#include "harness/worker/worker.h"

namespace fusecheck {

// `plugin` is empty for the built-in targets. A Python file's name may be followed by ::TEST, for
// the targets that this pytest test checks. Throws an InputError if there is no such file.
WorkerSetup worker_setup(const Arguments& arguments, const std::string& device,
                         const std::string& plugin, Gpu gpu = kDefaultGpu);

// The interpreter and the worker's script. The Python package passes them down, and a build
// folder records them.
std::vector<std::string> python_worker();

// A wheel compiles what depends on PyTorch, and the built-in kernels, when they are first needed.
void compile_for_pytorch(const std::string& device, bool builtins = false);

std::filesystem::path python_package();
bool has_python();
// Saved cases name it as their plugin, so it says all that is needed to make the target again.
std::string answer_plugin(const Arguments& arguments, const std::string& file);
// Hands a new worker's descriptors to the process that is to fork it. Returns its process group, as
// in Starter, or nothing if that process has gone.
std::optional<pid_t> ask_for_worker(int connection, std::string order, int socket,
                                    int progress_page, int log);
bool is_python_file(const std::string& path);

}  // namespace fusecheck
