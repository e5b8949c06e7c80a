// The one loop that runs a search's cases, whatever proposes them. Each worker is a job.
#pragma once

#include <memory>

#include "fuzz/search_state.h"

namespace fusecheck {

// Any job's thread may call it.
class CaseSource {
 public:
  virtual ~CaseSource() = default;

  // Whether its cases count in the order in which it gave them, so that the result does not depend
  // on the number of jobs.
  virtual bool is_ordered() const = 0;
  // Whether the search may end once it has counted the cases that were asked for.
  virtual bool may_end() const { return true; }
  // Nothing if it has no case for now.
  virtual std::optional<Planned> next(size_t job) = 0;
  virtual JudgeOptions options() = 0;
  // Once the case has been counted. `attempt` is null for one that was skipped.
  virtual void observe(size_t job, const Planned& planned, const Attempt* attempt) = 0;
  // The state's record, with what only the source knows.
  virtual TargetRecord look() = 0;
};

// Gets the record so far, a few times a second.
using Watcher = std::function<void(const TargetRecord&)>;

// Runs the stored cases, and then the source's. The state must have surveyed its space.
TargetRecord search(SearchState& state, CaseSource& source, std::span<Worker> workers,
                    std::span<const Case> stored, const Watcher& watcher);

}  // namespace fusecheck
