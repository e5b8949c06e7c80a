// The body of a worker: loads targets, and judges the driver's cases on the current device.
#pragma once

#include "harness/torch/device.h"
#include "harness/torch/host.h"
#include "harness/worker/protocol.h"

namespace fusecheck {

// In a process that the driver started. Cases run in its children.
[[noreturn]] void serve(Host& host, int socket = kSocketFd, int progress_page = kProgressFd);

// In the user's own process, which a crash ends. Returns when the driver has gone. With
// `for_good`, the process has no other work left, and need not be put back as it was.
void serve_in_caller(Host& host, int socket, int progress_page, bool for_good);

// In a fork of a worker that is to hold an answer. From now on it has this page, and not the
// driver's.
void leave_driver(int own_page);
// Whether a child of this process could still use the device and autograd.
bool can_fork();
// Runs the declared kernels for the judge at the socket's other end, until that has gone.
void serve_kernels(int socket);

// The page that the driver watches. Null if this process is no worker.
Progress* current_progress();

}  // namespace fusecheck
