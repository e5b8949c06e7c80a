// Answers the driver's requests, one after another.
#pragma once

#include "harness/worker/protocol.h"

namespace fusecheck {

// Returns when the driver has gone, or this process can run no more cases.
void answer_requests(int socket, Progress& progress);

}  // namespace fusecheck
