// The body of a worker: loads targets, and judges the driver's cases on the current device.
#pragma once

#include "harness/torch/device.h"
#include "harness/torch/host.h"
#include "harness/worker/protocol.h"

namespace fusecheck {

// In a process that the driver started. Cases run in its children.
[[noreturn]] void serve(Host& host);

// In the user's own process, which a crash ends. Returns when the driver has gone.
void serve_in_caller(Host& host, int socket, int progress_page);

// The page that the driver watches. Null if this process is no worker.
Progress* current_progress();

}  // namespace fusecheck
