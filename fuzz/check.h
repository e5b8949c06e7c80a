// The property-based search for one target: its corpus first, then drawn cases and the sweep.
#pragma once

#include <span>

#include "fuzz/search.h"
#include "harness/cases/corpus.h"

namespace fusecheck {

// Each worker is a job. With a seed and a number of cases, the result does not depend on how many
// there are.
TargetRecord check(Space space, std::span<Worker> workers, const CheckOptions& options,
                   const Watcher& watcher = {});

// Runs one case as it is.
TargetRecord replay(Runner& runner, const Case& subject, std::string& log);

}  // namespace fusecheck
