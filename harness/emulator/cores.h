// Runs the blocks of one long launch on several cores, each with checkers of its own. That stands
// only if no core has touched what another wrote, and none has anything to report. Otherwise memory
// is put back, and one core runs the launch, so findings never depend on the number of cores.
#pragma once

#include <list>
#include <set>

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {

class Machine;

class Cores {
 public:
  using IsOpen = std::function<bool(const Suspect&)>;

  explicit Cores(size_t count) : count_(count) {}

  // As `run_grid`. The machine's sanitizer must have a snapshot, and have begun its run. It gets
  // the whole footprint, and all suspects that are still open.
  uint64_t run(Machine& machine, const Program& program, const Launch& launch,
               const IsOpen& is_open);

 private:
  class Attempt;

  size_t count_;
  std::list<Sanitizer> helpers_;
  std::set<uint64_t> conflicting_;  // variants whose blocks have shared memory that they write
};

}  // namespace fusecheck::emulator
