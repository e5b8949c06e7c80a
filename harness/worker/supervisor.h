// The worker's parent process, which stays fresh so that it can fork a new worker in milliseconds.
#pragma once

#include <functional>

#include "harness/worker/protocol.h"

namespace fusecheck {

// Forks a child that runs `serve` whenever a request waits and there is none, and tells the driver
// when that child dies. Returns when the driver has gone, leaving no child behind.
void supervise(Progress& progress, const std::function<void()>& serve);

}  // namespace fusecheck
