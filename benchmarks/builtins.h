// A worker with the built-in targets, for the benchmarks that choose their own cases.
#pragma once

#include "harness/worker/worker.h"

namespace fusecheck {

inline Worker builtin_worker(const std::string& device) {
  return Worker({{LIBRARIES "/worker-" + device, LIBRARIES "/libfusecheck_builtins.so"}});
}

}  // namespace fusecheck
