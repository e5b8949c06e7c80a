// A site in another process, where an answer runs that must reach neither its reference nor the
// comparison. python/fusecheck/worker/answer_process.py makes that process.
#pragma once

#include <memory>

#include "harness/worker/site.h"

namespace fusecheck {

struct Link {
  int socket = -1;  // a stream
  int life = -1;  // gives the process's wait status once it has ended; closing it ends the process
  Progress* page = nullptr;  // its own, of which only harmless parts reach the driver
};

// Until the socket can be read, shows the other process's progress as this one's. If that process
// ends first, this one ends in the same way, so that the driver need not tell them apart.
void wait_for_link(const Link& link, Progress& progress);

std::unique_ptr<Site> make_remote_site(Link link, Progress& progress, bool is_emulated);

// The other end. Returns when the judge has gone.
void serve_site(Site& site, int socket);

}  // namespace fusecheck
