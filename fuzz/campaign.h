// The coverage-guided search for one target. It starts from the corpus, and grows it.
#pragma once

#include "fuzz/check.h"

namespace fusecheck {

// Gets the record so far, a few times a second. The campaign ends early if it returns false.
using Watcher = std::function<bool(const TargetRecord&)>;

// Each worker is a job, with a libFuzzer of its own. Jobs share what they find, in no fixed order.
TargetRecord run_campaign(Space space, std::span<Worker> workers, const CheckOptions& options,
                          const Watcher& watcher);

}  // namespace fusecheck
