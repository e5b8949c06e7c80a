// The coverage-guided search for one target. It starts from the corpus, and grows it.
#pragma once

#include "fuzz/check.h"

namespace fusecheck {

// Each worker is a job, with a libFuzzer of its own. Jobs share what they find, in no fixed order.
TargetRecord run_campaign(Space space, std::span<Worker> workers, const CheckOptions& options,
                          const Watcher& watcher);

}  // namespace fusecheck
